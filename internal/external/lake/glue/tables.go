package glue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	sqltypes "github.com/tarn-db/tarn/internal/sql/types"
)

const (
	typeParameter     = "table_type"
	metadataParameter = "metadata_location"
)

// formatOf returns a table's format as TABLE FORMAT spells it, or "".
func formatOf(t *types.Table) string {
	format := strings.ToLower(cmp.Or(t.Parameters[typeParameter], t.Parameters["spark.sql.sources.provider"], t.Parameters["classification"]))
	if format == "delta" {
		return "deltalake"
	}
	return format
}

// Find implements [lake.Catalog].
func (g *catalog) Find(ctx context.Context, name lake.Name) (*lake.Entry, error) {
	out, err := g.client.GetTable(ctx, &glue.GetTableInput{CatalogId: g.id, DatabaseName: &name.Namespace, Name: &name.Table})
	if err != nil || out.Table == nil {
		return nil, g.explain(ctx, err, map[string]error{notFound: nil})
	}
	table := out.Table
	if formatOf(table) != g.format.Name() {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table of the datalake's format, %s", name.String(), strings.ToUpper(g.format.Name()))
	}
	if url := table.Parameters[metadataParameter]; url != "" {
		file, err := g.storage.Resolve(ctx, url)
		if err != nil {
			return nil, err
		}
		return &lake.Entry{Name: name, Metadata: &file, State: table}, nil
	}
	stored := cmp.Or(table.StorageDescriptor, &types.StorageDescriptor{})
	// Spark keeps the true path among the parameters, and a placeholder as the location.
	folder, err := g.storage.Resolve(ctx, cmp.Or(cmp.Or(stored.SerdeInfo, &types.SerDeInfo{}).Parameters["path"], aws.ToString(stored.Location)))
	if err != nil {
		return nil, err
	}
	e, err := g.format.Locate(ctx, folder.Folder())
	if e != nil {
		e.Name, e.Folder = name, new(folder.Folder())
	}
	return e, err
}

// outcome explains the failure of a change. Only a refusal that Glue has stated is sure to have changed nothing.
func (g *catalog) outcome(ctx context.Context, name lake.Name, err error, meanings map[string]error) error {
	explained := g.explain(ctx, err, meanings)
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	refused := answered && response.Response != nil && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError
	_, timedOut := errors.AsType[*types.OperationTimeoutException](err)
	if err == nil || refused && !timedOut || sqlerr.Is(explained, sqlerr.InsufficientPrivilege) {
		return explained
	}
	return lake.Unknown(name, explained)
}

// Forget implements [lake.Catalog].
func (g *catalog) Forget(ctx context.Context, e *lake.Entry) error {
	_, err := g.client.DeleteTable(ctx, &glue.DeleteTableInput{CatalogId: g.id, DatabaseName: &e.Namespace, Name: &e.Table}, once)
	return g.outcome(ctx, e.Name, err, map[string]error{notFound: lake.NoTable(e.Name)})
}

// Point implements [lake.Registry].
func (g *catalog) Point(ctx context.Context, e *lake.Entry, columns []schema.Column) error {
	old, known := e.State.(*types.Table)
	input := &types.TableInput{
		Name: &e.Table, TableType: aws.String("EXTERNAL_TABLE"), StorageDescriptor: &types.StorageDescriptor{},
		Parameters: map[string]string{typeParameter: strings.ToUpper(g.format.Name())},
	}
	if known {
		input.Description, input.Owner, input.Retention = old.Description, old.Owner, old.Retention
		maps.Copy(input.Parameters, old.Parameters)
		input.Parameters["previous_"+metadataParameter] = old.Parameters[metadataParameter]
		*input.StorageDescriptor = *cmp.Or(old.StorageDescriptor, input.StorageDescriptor)
	} else {
		input.StorageDescriptor.Location = aws.String(strings.TrimSuffix(e.Folder.URL(), "/"))
	}
	if input.StorageDescriptor.Columns = described(columns, input.StorageDescriptor.Columns); e.Metadata != nil {
		input.Parameters[metadataParameter] = e.Metadata.URL()
	}
	if !known {
		_, err := g.client.CreateTable(ctx, &glue.CreateTableInput{CatalogId: g.id, DatabaseName: &e.Namespace, TableInput: input}, once)
		return g.outcome(ctx, e.Name, err, map[string]error{exists: lake.ErrConflict, notFound: lake.NoNamespace(e.Namespace)})
	} else if aws.ToString(old.VersionId) == "" {
		return sqlerr.Unsupported("changing a table to which Glue gives no version")
	}
	_, err := g.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId: g.id, DatabaseName: &e.Namespace, TableInput: input, VersionId: old.VersionId, SkipArchive: aws.Bool(true),
	}, once)
	return g.outcome(ctx, e.Name, err, map[string]error{"ConcurrentModificationException": lake.ErrConflict, notFound: lake.NoTable(e.Name)})
}

var hiveTypes = map[sqltypes.Kind]string{
	sqltypes.Bool: "boolean", sqltypes.Int4: "int", sqltypes.Int8: "bigint", sqltypes.Float4: "float", sqltypes.Float8: "double",
	sqltypes.Bytea: "binary", sqltypes.Date: "date", sqltypes.Timestamp: "timestamp", sqltypes.Timestamptz: "timestamp",
}

// described returns the columns as Glue shows them. One that it has already keeps what others have said of it.
func described(columns []schema.Column, old []types.Column) []types.Column {
	known := map[string]types.Column{}
	for _, c := range old {
		known[aws.ToString(c.Name)] = c
	}
	shown := make([]types.Column, len(columns))
	for i, c := range columns {
		name := cmp.Or(hiveTypes[c.Type.Kind], "string")
		if c.Type.Kind == sqltypes.Numeric {
			name = fmt.Sprintf("decimal(%d,%d)", c.Type.Precision, c.Type.Scale)
		}
		var kept bool
		if shown[i], kept = known[c.Name]; !kept {
			shown[i] = types.Column{Name: &c.Name, Type: &name}
		}
	}
	return shown
}
