// Package glue is a datalake's catalog in AWS Glue. It links a large SDK, so only the program imports it.
//
// Its client is made from nothing but the datalake's authorization: no file, variable or metadata service of the server's is read.
package glue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func init() { lake.Link("glue", connect) }

type catalog struct {
	client  *glue.Client
	id      *string // The account's, unless it is the caller's own.
	storage *lake.Storage
	format  lake.Format
	secrets *strings.Replacer
}

func connect(_ context.Context, c *lake.Connection) (lake.Catalog, error) {
	keys := cmp.Or(c.Credentials, &reach.Credentials{})
	region := cmp.Or(keys.Region, c.Storage.Region)
	switch {
	case keys.Role.ARN != "":
		return nil, sqlerr.Unsupported("an authorization that assumes a role, for a Glue catalog,")
	case keys.User == "" || keys.Password == "":
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a Glue catalog needs EXTERNAL SECURITY CATALOG, with an access key")
	case region == "":
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a Glue catalog needs storage_region, or an authorization with a REGION")
	}
	stated := cmp.Or(c.Options[lake.CatalogLocation], keys.Endpoint)
	service := c.Service(cmp.Or(stated, "https://glue."+region+".amazonaws.com"))
	service.ByAdmin = service.ByAdmin || stated == "" && keys.ByAdmin // An administrator's keys open the provider's own endpoints.
	client, err := c.Storage.Gate.HTTPClient(service)
	if err != nil {
		return nil, err
	}
	g := &catalog{storage: c.Storage, format: c.Format, client: glue.New(glue.Options{
		Region: region, BaseEndpoint: &service.Addresses[0], HTTPClient: client,
		Credentials: credentials.NewStaticCredentialsProvider(keys.User, keys.Password, keys.Token),
	})}
	g.secrets = strings.NewReplacer(keys.User, mask, keys.Password, mask, cmp.Or(keys.Token, keys.Password), mask)
	if name := c.Options[lake.CatalogName]; name != "" {
		g.id = &name
	}
	return g, nil
}

const (
	mask     = "********"
	notFound = "EntityNotFoundException"
	exists   = "AlreadyExistsException"
)

// once keeps a change from being sent twice, since the answer to the second would hide the success of the first.
func once(o *glue.Options) { o.Retryer = aws.NopRetryer{} }

var codes = map[string]sqlerr.Code{
	"AccessDeniedException": sqlerr.InsufficientPrivilege, "InvalidInputException": sqlerr.InvalidParameterValue,
	"UnrecognizedClientException": sqlerr.InvalidAuthorization, "InvalidSignatureException": sqlerr.InvalidAuthorization,
	"ExpiredTokenException": sqlerr.InvalidAuthorization,
}

// explain gives a failure its SQLSTATE, or the meaning that its code has for the request.
func (g *catalog) explain(ctx context.Context, err error, meanings map[string]error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if own, ok := errors.AsType[*sqlerr.Error](err); ok {
		return own
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return sqlerr.New(sqlerr.ConnectionFailure, "Glue did not answer: %.300s", g.secrets.Replace(err.Error()))
	} else if meant, ok := meanings[answer.ErrorCode()]; ok {
		return meant
	}
	return sqlerr.New(cmp.Or(codes[answer.ErrorCode()], sqlerr.SystemError), "Glue answered with %s: %.300s", answer.ErrorCode(), g.secrets.Replace(answer.ErrorMessage()))
}

// Namespaces implements [lake.Catalog].
func (g *catalog) Namespaces(ctx context.Context) (names []string, _ error) {
	pages := glue.NewGetDatabasesPaginator(g.client, &glue.GetDatabasesInput{CatalogId: g.id}, func(o *glue.GetDatabasesPaginatorOptions) { o.StopOnDuplicateToken = true })
	for seen := 0; pages.HasMorePages(); seen++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, g.explain(ctx, err, nil)
		} else if seen += len(page.DatabaseList); seen > lake.MaxNames {
			return nil, lake.ErrTooManyNames
		}
		for _, database := range page.DatabaseList {
			names = append(names, aws.ToString(database.Name))
		}
	}
	slices.Sort(names)
	return names, nil
}

// tables returns the names of a namespace's tables for which keep is true.
func (g *catalog) tables(ctx context.Context, namespace string, keep func(*types.Table) bool) (names []string, _ error) {
	input := &glue.GetTablesInput{CatalogId: g.id, DatabaseName: &namespace}
	pages := glue.NewGetTablesPaginator(g.client, input, func(o *glue.GetTablesPaginatorOptions) { o.StopOnDuplicateToken = true })
	for seen := 0; pages.HasMorePages(); seen++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, g.explain(ctx, err, map[string]error{notFound: lake.NoNamespace(namespace)})
		} else if seen += len(page.TableList); seen > lake.MaxNames {
			return nil, lake.ErrTooManyNames
		}
		for _, table := range page.TableList {
			if keep(&table) {
				names = append(names, aws.ToString(table.Name))
			}
		}
	}
	slices.Sort(names)
	return names, nil
}

// Tables implements [lake.Catalog].
func (g *catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	return g.tables(ctx, namespace, func(t *types.Table) bool { return formatOf(t) == g.format.Name() })
}

// CreateNamespace implements [lake.Catalog].
func (g *catalog) CreateNamespace(ctx context.Context, name string, properties map[string]string) error {
	input := &types.DatabaseInput{Name: &name, Parameters: maps.Clone(properties)}
	if location, stated := properties["location"]; stated {
		input.LocationUri = &location
		delete(input.Parameters, "location")
	}
	_, err := g.client.CreateDatabase(ctx, &glue.CreateDatabaseInput{CatalogId: g.id, DatabaseInput: input}, once)
	return g.explain(ctx, err, map[string]error{exists: lake.NamespaceExists(name)})
}

// DropNamespace implements [lake.Catalog]. Glue itself would drop the tables too.
func (g *catalog) DropNamespace(ctx context.Context, name string) error {
	if tables, err := g.tables(ctx, name, func(*types.Table) bool { return true }); err != nil {
		return err
	} else if len(tables) > 0 {
		return lake.NamespaceInUse(name)
	}
	_, err := g.client.DeleteDatabase(ctx, &glue.DeleteDatabaseInput{CatalogId: g.id, Name: &name}, once)
	return g.explain(ctx, err, map[string]error{notFound: lake.NoNamespace(name)})
}

// Home implements [lake.Homes]: within the database's own location, or else storage_location.
func (g *catalog) Home(ctx context.Context, name lake.Name) (home lake.Place, _ error) {
	out, err := g.client.GetDatabase(ctx, &glue.GetDatabaseInput{CatalogId: g.id, Name: &name.Namespace})
	switch {
	case err != nil:
		return home, g.explain(ctx, err, map[string]error{notFound: lake.NoNamespace(name.Namespace)})
	case out.Database != nil && aws.ToString(out.Database.LocationUri) != "":
		home, err = g.storage.Resolve(ctx, *out.Database.LocationUri)
	case g.storage.Root != nil:
		home, err = lake.Child(*g.storage.Root, name.Namespace+".db")
	default:
		err = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the datalake has no storage_location, and database %s no location", strconv.Quote(name.Namespace))
	}
	if err != nil {
		return home, err
	}
	return lake.Child(home.Folder(), name.Table)
}
