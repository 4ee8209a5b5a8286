package process

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

var instances = map[int]string{1: "XSMALL", 2: "SMALL", 4: "MEDIUM", 8: "LARGE", 16: "XLARGE", 32: "2XLARGE", 64: "3XLARGE"}

// IsClusterSize reports whether a cluster can have that many nodes.
func IsClusterSize(nodes int) bool { return instances[nodes] != "" }

// CreateGroup returns the statements that make a compute group of one cluster, which sleeps until its first request.
func CreateGroup(name string, nodes int) []string {
	return []string{
		"CREATE COMPUTE GROUP " + name,
		fmt.Sprintf("CREATE COMPUTE PROFILE p IN %s, INSTANCE = TD_COMPUTE_%s USING MIN_COMPUTE_COUNT(0) MAX_COMPUTE_COUNT(1)", name, instances[nodes]),
	}
}

// Node is a live node of a compute group, as it last reported itself.
type Node struct {
	PID           int
	PendingBuilds int
}

// Nodes returns the nodes of a group, in the order of their slots.
func Nodes(ctx context.Context, conn *pgx.Conn, group string) ([]Node, error) {
	rows, err := conn.Query(ctx, "SELECT PID, PendingBuilds FROM dbc.ComputeNodesV WHERE ComputeGroupName = $1 ORDER BY Slot", group)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Node])
}

// Band returns the statement that marks a session's later requests for [Logged]. The mark is a plain word.
func Band(mark string) string { return "SET QUERY_BAND = 'mark=" + mark + ";' FOR SESSION" }

// Request is what the query log holds of a request.
type Request struct {
	Text       string
	Group      string // Empty for the primary.
	Nodes      int    // The most that ran one of its steps in the group.
	Writers    int    // The most that wrote objects there.
	MovedBytes int64
}

// Logged ends the session's mark, and returns in order the requests that had one.
func Logged(ctx context.Context, conn *pgx.Conn, mark string) ([]Request, error) {
	for _, statement := range []string{"SET QUERY_BAND = NONE FOR SESSION", "FLUSH QUERY LOGGING WITH ALL"} {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return nil, err
		}
	}
	rows, err := conn.Query(ctx, `
		SELECT q.QueryText, coalesce(q.ComputeGroupName, ''),
		       coalesce(max(s.NumOfNodes) FILTER (WHERE s.ComputeGroupName IS NOT NULL), 0),
		       coalesce(max(s.NumOfNodes) FILTER (WHERE s.ComputeGroupName IS NOT NULL AND s.StepName = 'write'), 0),
		       coalesce(sum(s.MovedBytes), 0)::bigint
		FROM dbc.DBQLogTbl q LEFT JOIN dbc.QryLogStepsV s ON s.QueryID = q.QueryID
		WHERE q.QueryBand LIKE $1 AND q.QueryText NOT LIKE 'SET QUERY_BAND%'
		GROUP BY q.QueryID, q.StartTime, q.QueryText, q.ComputeGroupName ORDER BY q.StartTime`, "%mark="+mark+";%")
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Request])
}
