package member

import (
	"net"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Find returns the member that a user has named, by its name or by its peer or SQL address.
func (s Status) Find(name string) (Info, error) {
	var found Info
	for _, m := range s.Members {
		// A member that has replaced another has its addresses, and the higher id.
		if name != "" && (strings.EqualFold(name, m.ID.String()) || name == m.Peer || name == m.SQL || name == m.Reachable()) && (m.Up || !found.Up) {
			found = m
		}
	}
	if found.ID == 0 {
		return found, sqlerr.New(sqlerr.UndefinedObject, "the cluster has no member %q", name).WithHint("dbc.ClusterMembersV lists their names and addresses.")
	}
	return found, nil
}

// Active returns the member that has an AMP's active copy, or 0.
func (a AMP) Active() ID {
	if len(a.Copies) == 0 {
		return 0
	}
	return a.Copies[0]
}

// Standbys returns the members that have an AMP's other copies.
func (a AMP) Standbys() []ID { return a.Copies[min(1, len(a.Copies)):] }

// Reachable returns the SQL address, with the host of the peer address if the member listens on all of its own.
func (a Addresses) Reachable() string {
	host, port, err := net.SplitHostPort(a.SQL)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return a.SQL
	}
	host, _, _ = net.SplitHostPort(a.Peer) // Without one it is this machine.
	return net.JoinHostPort(host, port)
}
