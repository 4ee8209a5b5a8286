package clusteradmin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// Status is a cluster as its views show it.
type Status struct {
	Cluster string   `json:"cluster"` // Empty for a single server.
	Leader  string   `json:"leader"`
	Local   string   `json:"local"` // The member that answered.
	Settled bool     `json:"settled"`
	Members []Member `json:"members"`
	AMPs    []AMP    `json:"amps"`
}

// Member is a row of dbc.ClusterMembersV.
type Member struct {
	ID              member.ID `json:"id"`
	Name            string    `json:"name"`
	State           string    `json:"state"`
	Since           time.Time `json:"since"`
	Roles           []string  `json:"roles"`
	Voter           bool      `json:"voter"`
	Draining        bool      `json:"draining"`
	Peer            string    `json:"peer"`
	SQL             string    `json:"sql"`
	HTTP            string    `json:"http"`
	Version         string    `json:"version"`
	ActiveAMPs      int       `json:"active_amps"`
	StandbyAMPs     int       `json:"standby_amps"`
	Sessions        *int      `json:"sessions"` // Nil if it did not answer.
	GatewaySessions *int      `json:"gateway_sessions"`
}

// AMP is a row of dbc.AMPsV.
type AMP struct {
	Number    int      `json:"amp"`
	Active    string   `json:"active"`
	Standby   []string `json:"standby"`
	Secondary []string `json:"secondary"`
	Building  []string `json:"building"`
}

const statusQuery = `SELECT json_build_object('cluster', ClusterId, 'leader', LeaderName, 'local', LocalMemberName, 'settled', Settled,
	'members', (SELECT json_agg(json_build_object('id', MemberId, 'name', MemberName, 'state', State, 'since', StateSince,
		'roles', string_to_array(Roles, ', '), 'voter', Voter, 'draining', Draining, 'peer', PeerAddress, 'sql', SQLAddress, 'http', HTTPAddress,
		'version', Version, 'active_amps', ActiveAMPs, 'standby_amps', StandbyAMPs, 'sessions', Sessions, 'gateway_sessions', GatewaySessions)
		ORDER BY MemberId) FROM dbc.ClusterMembersV),
	'amps', (SELECT json_agg(json_build_object('amp', Vproc, 'active', ActiveMember, 'standby', string_to_array(coalesce(StandbyMembers, ''), ', '),
		'secondary', string_to_array(coalesce(SecondaryMembers, ''), ', '), 'building', string_to_array(coalesce(BuildingMembers, ''), ', '))
		ORDER BY Vproc) FROM dbc.AMPsV)) FROM dbc.ClusterV`

func (a *Admin) status(ctx context.Context) (*Status, error) {
	text, err := a.value(ctx, statusQuery)
	if err != nil {
		return nil, err
	}
	s := &Status{}
	if err := json.Unmarshal(text, s); err != nil {
		return nil, err
	}
	a.known = s
	return s, nil
}

func (m Member) up() bool { return m.State != "DOWN" }

func (m Member) addresses() member.Addresses { return member.Addresses{Peer: m.Peer, SQL: m.SQL} }

func (m Member) holdings() string {
	return fmt.Sprintf("%d active and %d standby copies of AMPs", m.ActiveAMPs, m.StandbyAMPs)
}

func (s *Status) find(name string) (Member, error) {
	var all member.Status
	for _, m := range s.Members {
		all.Members = append(all.Members, member.Info{ID: m.ID, Addresses: m.addresses(), Up: m.up()})
	}
	found, err := all.Find(name)
	if err != nil {
		return Member{}, err
	}
	return s.Members[slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == found.ID })], nil
}

// warnOfLoneCopies tells of AMPs that one lost disk would destroy, or has made unreadable.
func (a *Admin) warnOfLoneCopies() {
	down := func(name string) bool {
		return !slices.ContainsFunc(a.known.Members, func(m Member) bool { return m.Name == name && m.up() })
	}
	lone := 0
	for _, amp := range a.known.AMPs {
		if len(slices.DeleteFunc(append([]string{amp.Active}, amp.Standby...), down)) < 2 {
			lone++
		}
	}
	if lone > 0 && a.known.Cluster != "" {
		fmt.Fprintf(a.Out, "warning: %d of %d AMPs have fewer than two copies on members that are up\n", lone, len(a.known.AMPs))
	}
}

// Print shows the members and the AMPs.
func (a *Admin) Print(ctx context.Context, asJSON bool) error {
	s, err := a.status(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), worded(err))
	}
	if asJSON {
		out := json.NewEncoder(a.Out)
		out.SetIndent("", "  ")
		return out.Encode(s)
	}
	out := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	switch {
	case s.Cluster == "":
		line("A single server")
	case s.Settled:
		line("Cluster " + s.Cluster + ", settled")
	default:
		line("Cluster " + s.Cluster + ", not settled")
	}
	line("\nMEMBER", "STATE", "ROLES", "VOTER", "ACTIVE", "STANDBY", "SESSIONS", "SQL", "PEER", "VERSION")
	for _, m := range s.Members {
		voter, sessions := "no", ""
		if m.Voter {
			voter = "yes"
		}
		if m.Sessions != nil {
			sessions = strconv.Itoa(*m.Sessions)
		}
		line(m.Name, m.State, strings.Join(m.Roles, ","), voter, strconv.Itoa(m.ActiveAMPs), strconv.Itoa(m.StandbyAMPs), sessions, m.SQL, m.Peer, m.Version)
	}
	line("\nAMP", "ACTIVE", "STANDBY", "SECONDARY", "BUILDING")
	for _, amp := range s.AMPs {
		line(strconv.Itoa(amp.Number), amp.Active, strings.Join(amp.Standby, ","), strings.Join(amp.Secondary, ","), strings.Join(amp.Building, ","))
	}
	err = out.Flush()
	a.warnOfLoneCopies()
	return err
}
