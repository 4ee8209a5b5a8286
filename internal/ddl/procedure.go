package ddl

import (
	"regexp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var numberedParam = regexp.MustCompile(`\$\d`)

// defineSignature gives a routine its parameters and its result.
func (r *run) defineSignature(made *schema.Relation, s *ast.CreateFunction) (err error) {
	f := made.Function
	if f.Language != "" {
		f.Body.SQL = r.session.KeepDialect(s.Body)
	}
	if f.Language == ast.SPL {
		err = r.defineHeader(made, s)
	} else {
		err = r.defineParams(made, s.Params)
	}
	switch firstOut := slices.IndexFunc(s.Params, func(p ast.FunctionParam) bool { return !p.In }); {
	case err != nil:
		return err
	case s.Procedure && (s.Options.Volatility != "" || s.Options.Strict != nil) && f.Language != "":
		return badFunction(s, "a procedure cannot be STRICT or state a volatility")
	case s.Procedure:
		f.Result = types.Of(types.Void)
		return nil
	case f.Language != "" && firstOut >= 0 && firstOut < len(f.Params) && numberedParam.MatchString(s.Body):
		return sqlerr.Unsupported("$n in a function that has an OUT parameter before an input").At(s.BodyPos.Position())
	}
	return r.defineResult(made, s)
}

// defineHeader takes the parameters of a procedure in SPL from its text, which keeps their lengths and their dialect.
func (r *run) defineHeader(made *schema.Relation, s *ast.CreateFunction) (err error) {
	f := made.Function
	if f.Params, f.ResultSets, err = r.session.Header(f.Body.SQL); err != nil {
		return at(s.BodyPos, err)
	}
	if len(f.Params) > MaxColumns {
		return sqlerr.New(sqlerr.TooManyArguments, "a procedure can have at most %d parameters", MaxColumns).At(s.BodyPos.Position())
	}
	for i, p := range f.Params {
		if slices.ContainsFunc(f.Params[:i], func(other schema.FunctionParam) bool { return other.Name == p.Name }) {
			return badFunction(s.BodyPos, "parameter name %q is used more than once", p.Name)
		}
		if p.Out || p.InOut {
			made.AddColumn(schema.Column{Name: p.Name, Type: p.Type})
		}
	}
	return nil
}

// namesake returns the routine that a new one clashes with, or nil. A procedure in SPL has no overloads.
func (r *run) namesake(made *schema.Relation) (*schema.Relation, error) {
	all, err := r.Catalog.Functions(r.tx, made.Schema, made.Function.Name)
	if err != nil {
		return nil, err
	}
	for _, other := range all {
		if other.Function.Language == ast.SPL || made.Function.Language == ast.SPL {
			return other, nil
		}
	}
	return r.Catalog.Relation(r.tx, made.Schema, made.Name)
}
