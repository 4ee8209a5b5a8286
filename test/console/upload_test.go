package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

type report struct {
	Preview struct {
		Create  string
		Columns []struct{ Name, Type string }
		Rows    [][]any
	}
	Outcome, Notes, Failure string
}

// upload returns what previews or loads the file.
func (b *browser) upload(content string) func(what string, job object) report {
	var received struct{ ID string }
	b.call("PUT", "upload?name=sales.csv", []byte(content), &received)
	return func(what string, job object) (r report) {
		b.call("POST", "upload/"+received.ID+"/"+what, job, &r)
		return r
	}
}

func TestUpload(t *testing.T) {
	b := loggedIn(t)
	do := b.upload("Day;Unit Price (€);Note\n01/02/2024;1,50;=x\n03/04/2024;12,25;\n")
	job := object{"table": `"Sales; drop"`}
	require.Contains(t, do("preview", job).Failure, "--date-order")

	job["options"] = object{"date_order": "dmy"}
	preview := do("preview", job).Preview
	require.Equal(t, "[{day date} {unit_price numeric(18,2)} {note text}]", fmt.Sprint(preview.Columns))
	require.Equal(t, "[[2024-02-01 1.50 =x] [2024-04-03 12.25 <nil>]]", fmt.Sprint(preview.Rows))
	require.Equal(t, "0", b.sql("select count(*) from dbc.TablesV"))

	require.Contains(t, do("load", job).Outcome, "Loaded 2 rows")
	require.Contains(t, do("preview", job).Notes, "already loaded")
	require.Contains(t, do("load", job).Outcome, "Nothing was loaded")

	// A preview of loading again must not forget the first load.
	job["again"] = true
	require.Len(t, do("preview", job).Preview.Rows, 2)
	require.Contains(t, do("load", object{"table": job["table"], "options": job["options"]}).Outcome, "Nothing was loaded")
	require.Contains(t, do("load", job).Outcome, "Loaded 2 rows")
	require.Equal(t, "4|27.50", b.sql(`select count(*), sum(unit_price) from "Sales; drop"`))

	require.Contains(t, do("load", object{"table": "t (a int); drop table x"}).Failure, "is not the name of a table")
	b.call("DELETE", "upload", nil, nil)
	require.Equal(t, http.StatusNotFound, b.status("POST", "upload/any/load", job))
}

func TestUploadIsAllOrNothing(t *testing.T) {
	b := loggedIn(t, "dbcompatibility 'TD'")
	b.sql("create table stock (id int primary key, units int); create table private (id int, units int); grant all on stock to " + b.user)
	do := b.upload("id,units\n1,5\n2,many\n")
	require.Contains(t, do("preview", object{"table": "stock"}).Failure, "many")
	require.Contains(t, do("load", object{"table": "stock"}).Failure, "many")
	require.Equal(t, "0", b.sql("select count(*) from stock"))
	require.NotEmpty(t, do("load", object{"table": "private", "rejectLimit": "1"}).Failure)
	require.Contains(t, do("load", object{"table": "stock", "rejectLimit": "1"}).Outcome, "Loaded 1 row")
}
