package catalog

import (
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// ComputeGroup is a name under which clusters serve the users who are granted it. It belongs to no database.
type ComputeGroup struct {
	ID       schema.ID `json:"id"`
	Name     string    `json:"name"`
	Analytic bool      `json:"analytic,omitempty"` // The type of a profile that states none.
	// MonthlyBudget is the node-seconds that it may use in a calendar month of UTC; 0 for any number.
	MonthlyBudget int64            `json:"monthlyBudget,omitempty"`
	Profiles      []ComputeProfile `json:"profiles,omitempty"`
}

// ComputeProfile says what clusters a group has, and when.
type ComputeProfile struct {
	ID          schema.ID `json:"id"`
	Name        string    `json:"name"`
	Nodes       int       `json:"nodes"` // In each cluster.
	Analytic    bool      `json:"analytic,omitempty"`
	MinClusters int       `json:"minClusters"`
	MaxClusters int       `json:"maxClusters"`
	// Start and End are cron expressions in UTC. Both are empty for a profile that is always on.
	Start     string        `json:"start,omitempty"`
	End       string        `json:"end,omitempty"`
	Cooldown  time.Duration `json:"cooldown"`
	Suspended bool          `json:"suspended,omitempty"`
}
