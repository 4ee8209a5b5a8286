package activity

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

var errCanceled = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled by pg_cancel_backend")

func init() {
	dictionary.AddFunction("pg_cancel_backend(int4) bool", cancel, dictionary.Volatile)
	dictionary.AddFunction("pg_terminate_backend(int4) bool", terminate, dictionary.Volatile)
	dictionary.AddFunction("pg_terminate_backend(int4, int8) bool", terminate, dictionary.Volatile)

	for _, name := range []string{"pg_postmaster_start_time", "pg_conf_load_time"} {
		dictionary.AddFunction(name+"() timestamptz", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
			return types.NewInt(host(d).Sessions().Started.UnixMicro()), nil
		})
	}
	addEnd("inet_client", func(o activity.Origin) netip.AddrPort { return o.Client })
	addEnd("inet_server", func(o activity.Origin) netip.AddrPort { return o.Server })

	for _, name := range []string{"txid_current", "pg_current_xact_id"} {
		dictionary.AddFunction(name+"() int8", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
			id, err := host(d).Backend().AssignTransactionID(d.Scope().Txn.Manager())
			return types.NewInt(id), err
		}, dictionary.Volatile)
		dictionary.AddFunction(name+"_if_assigned() int8", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
			return dictionary.Value(types.Of(types.Int8), dictionary.OrNull(host(d).Backend().TransactionID()))
		}, dictionary.Volatile)
	}
}

func addEnd(prefix string, of func(activity.Origin) netip.AddrPort) {
	dictionary.AddFunction(prefix+"_addr() inet", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
		return address(of(host(d).Backend().Origin)), nil
	})
	dictionary.AddFunction(prefix+"_port() int4", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
		return dictionary.Value(types.Of(types.Int4), dictionary.OrNull(of(host(d).Backend().Origin).Port()))
	})
}

// signaled returns nil if there is no such session.
func signaled(d *dictionary.Dictionary, pid types.Value) (*activity.Seen, error) {
	b, err := host(d).Sessions().Find(d.Context(), uint32(pid.Int()))
	if err != nil {
		return nil, err
	}
	if b == nil {
		host(d).Warn(sqlerr.New(sqlerr.Warning, "there is no session %d", pid.Int()))
		return nil, nil
	}
	if err := b.CheckSignal(d.Scope()); err != nil {
		return nil, err
	}
	return b, nil
}

func cancel(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
	b, err := signaled(d, args[0])
	if b != nil {
		err = host(d).Sessions().Interrupt(d.Context(), b.PID, errCanceled)
		err = cmp.Or(context.Cause(d.Context()), err) // It may have been this statement.
	}
	return types.NewBool(b != nil), err
}

// terminate waits for the session to end if it is given a number of milliseconds, and is false if those pass first.
func terminate(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
	const maxWait = 24 * time.Hour
	var wait time.Duration
	if len(args) > 1 {
		if args[1].Int() < 0 {
			return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "the timeout of pg_terminate_backend cannot be negative")
		}
		wait = time.Duration(min(args[1].Int(), maxWait.Milliseconds())) * time.Millisecond
	}
	b, err := signaled(d, args[0])
	if b == nil {
		return types.NewBool(false), err
	}
	if err := host(d).Sessions().Terminate(d.Context(), b.PID); err != nil {
		return types.Null, err
	}
	ctx, stop := context.WithTimeout(d.Context(), wait)
	defer stop()
	late := wait > 0 && host(d).Sessions().AwaitEnd(ctx, b.PID) != nil
	return types.NewBool(!late), context.Cause(d.Context())
}
