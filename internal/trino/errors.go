package trino

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Outage is a failure that the next query would meet too.
type Outage struct{ Reason string }

func (o *Outage) Error() string { return o.Reason }

// Declined is the failure of one query, which need not fail on our own nodes.
type Declined struct {
	Reason string
	// OfData says that it came of a value, as a division by zero does, and so is no fault of either system.
	OfData bool
}

func (d *Declined) Error() string { return d.Reason }

// failure is what Trino says of a query that has failed, less its message.
type failure struct {
	Name string `json:"errorName"`
	Type string `json:"errorType"`
	Info struct {
		Class string `json:"type"`
	} `json:"failureInfo"`
}

// plainWord matches the ids and names that are repeated in errors.
var plainWord = regexp.MustCompile(`^\w{1,100}$`)

var (
	dataErrors = []string{
		"DIVISION_BY_ZERO", "NUMERIC_VALUE_OUT_OF_RANGE", "INVALID_CAST_ARGUMENT", "INVALID_FUNCTION_ARGUMENT", "SUBQUERY_MULTIPLE_ROWS", "GENERIC_USER_ERROR",
	}
	outages = []string{
		"CATALOG_NOT_FOUND", "SCHEMA_NOT_FOUND", "PERMISSION_DENIED", "NO_NODES_AVAILABLE", "SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN",
	}
	cancels = []string{"USER_CANCELED", "ADMINISTRATIVELY_KILLED", "ADMINISTRATIVELY_PREEMPTED", "EXCEEDED_TIME_LIMIT", "EXCEEDED_CPU_LIMIT"}
)

// meaning ends the request only if the cluster's own limits or operators have stopped the query.
func (f *failure) meaning(query string) error {
	if !plainWord.MatchString(f.Name) {
		return &Outage{"its answer is not a page of a result"}
	}
	reason := fmt.Sprintf("query %s failed with %s", query, f.Name)
	stopped := func(code sqlerr.Code, what string) error {
		return sqlerr.New(code, "the Trino cluster %s", what).WithDetail("Its %s.", reason)
	}
	switch {
	case slices.Contains(outages, f.Name):
		return &Outage{reason}
	case slices.Contains(cancels, f.Name):
		return stopped(sqlerr.QueryCanceled, "canceled the query")
	case f.Type == "INSUFFICIENT_RESOURCES" && strings.Contains(f.Name, "MEMORY"):
		return stopped(sqlerr.OutOfMemory, "has too little memory for the query")
	case f.Type == "INSUFFICIENT_RESOURCES", f.Name == "QUERY_REJECTED":
		return stopped(sqlerr.InsufficientResources, "has no room for the query")
	}
	// Trino takes some overflows for faults of its own.
	return &Declined{Reason: reason, OfData: slices.Contains(dataErrors, f.Name) || f.Info.Class == "java.lang.ArithmeticException"}
}

// isRefusal reports whether the HTTP client would not go where it was sent.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*sqlerr.Error](err)
	return refused
}

func outageOf(err error) *Outage {
	if isRefusal(err) {
		return &Outage{"it named a page or a redirect that is not under its ENDPOINT"}
	}
	return &Outage{err.Error()}
}
