package session

import (
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The binder leaves current_setting to these when the value is to be read as the
// statement runs. They open no dictionary, since a policy calls them on each keyed request.
func init() {
	function.External{Signature: "current_setting(text) text", Body: currentSetting}.Add()
	function.External{Signature: "current_setting(text, bool) text", Body: currentSetting}.Add()
}

func currentSetting(env *types.Env, args []types.Value) (types.Value, error) {
	r, connected := env.Catalog.(*run)
	if !connected {
		return types.Null, sqlerr.Unsupported("function current_setting here")
	}
	_, value, err := r.settings.Get(args[0].Str())
	if missingOK := len(args) > 1 && args[1].Bool(); err != nil && missingOK {
		return types.Null, nil
	}
	return types.NewString(value), err
}
