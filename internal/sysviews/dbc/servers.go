package dbc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/stream"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// StreamHost is what the views of streams need of the session that runs a statement.
type StreamHost interface {
	StreamStatus(schema.ID) stream.Status
}

func init() {
	add(dictionary.Table{
		Name: "serverv", NameKeys: []string{"servername"}, OfRelation: serverRow,
		Columns: `servername text, servertype text, link text, sslmode text, sasl text, authorizationname text, authorizationtype text,
			canimport text, canexport text, creatorname text, commentstring text, createtimestamp timestamptz, lastaltertimestamp timestamptz`,
	})
	add(dictionary.Table{
		Name: "streamsv", Live: true, OfRelation: ofStream(streamRow),
		Columns: `databasename text, streamname text, state text, lag int8, appliedmessages int8, rejectedmessages int8, lastcommittime timestamptz,
			lasterror text, lasterrorcode text, lasterrorhint text, lasterrortime timestamptz, servername text, topic text, format text,
			targettable text, errortable text, creatorname text, commentstring text, createtimestamp timestamptz`,
	})
	add(dictionary.Table{
		Name: "streampartitionsv", Live: true, OfRelation: ofStream(streamPartitionRows),
		Columns: "databasename text, streamname text, partitionid int4, nextoffset int8, endoffset int8, lag int8",
	})
	for kind, text := range map[string]func(*dictionary.Dictionary, *schema.Relation) string{"foreign server": serverText, "stream": streamText} {
		addInquiry("show "+kind, shownColumns, kind, func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
			emit(row{text(d, r)})
			return nil
		})
	}
}

// spelledID names a relation as SQL does, with its schema. It is empty if there is none.
func spelledID(d *dictionary.Dictionary, id schema.ID) string {
	r := d.Relation(id)
	if r == nil {
		return ""
	}
	return parser.QuoteIdent(d.Schema(r.Schema).Name) + "." + parser.QuoteIdent(r.Name)
}

// securityOf returns a server's authorization, and whether it is the DEFINER's or the INVOKER's.
func securityOf(d *dictionary.Dictionary, s *schema.Server) (name, kind string) {
	switch {
	case s.Definer != 0:
		return spelledID(d, s.Definer), "DEFINER"
	case s.Invoker == "":
		return "", ""
	case s.InvokerPath[0] != "$user":
		name = parser.QuoteIdent(s.InvokerPath[0]) + "."
	}
	return name + parser.QuoteIdent(s.Invoker), "INVOKER"
}

func serverRow(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if s := r.Server; s != nil {
		name, kind := securityOf(d, s)
		emit(row{
			r.Name, s.Kind, link.Spell(s), link.SSLMode(s), dictionary.OrNull(s.SASL), dictionary.OrNull(name), dictionary.OrNull(kind), flag(!s.NoImport), flag(!s.NoExport),
			d.OwnerName(r.Guard), dictionary.OrNull(r.Comment), r.Created, r.Altered,
		})
	}
	return nil
}

func usingText(options map[string]string) (text string) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] != "" {
			text = cmp.Or(text, "\n  USING") + " " + strings.ToUpper(name) + "(" + deparse.String(options[name]) + ")"
		}
	}
	return text
}

func serverText(d *dictionary.Dictionary, r *schema.Relation) string {
	s, text := r.Server, "CREATE FOREIGN SERVER "+parser.QuoteIdent(r.Name)
	if name, kind := securityOf(d, s); name != "" {
		text += "\n  EXTERNAL SECURITY " + kind + " TRUSTED " + name
	}
	text += usingText(map[string]string{"link": link.Spell(s), "sslmode": s.SSLMode, "sslrootcert": s.SSLRootCert, "sasl": s.SASL})
	if s.NoExport {
		text += "\n  DO IMPORT"
	} else if s.NoImport {
		text += "\n  DO EXPORT"
	}
	return text + ";"
}

func streamText(d *dictionary.Dictionary, r *schema.Relation) string {
	s := r.Stream
	table := d.Relation(s.Table)
	list := func(columns []schema.SourceColumn) string {
		var names []string
		for _, c := range columns {
			names = append(names, parser.QuoteIdent(table.Columns[table.IndexOfField(c.ID)].Name))
		}
		return strings.Join(names, ", ")
	}
	text := fmt.Sprintf("CREATE STREAM %s\n  FROM %s@%s INTO %s",
		spelledID(d, r.ID), deparse.String(s.Topic), parser.QuoteIdent(d.Relation(s.Server).Name), spelledID(d, s.Table))
	if s.Columns != nil {
		text += " (" + list(s.Columns) + ")"
	}
	options := map[string]string{"key": list(s.Key)}
	maps.Copy(options, s.Options)
	if text += usingText(options); s.ErrorTable != 0 {
		text += "\n  LOG INTO " + spelledID(d, s.ErrorTable)
	}
	if s.RejectLimit != nil {
		text += fmt.Sprint(" REJECT LIMIT ", *s.RejectLimit)
	}
	if s.Paused {
		text += "\n  PAUSED"
	}
	return text + ";"
}

// seenStream is a stream's definition and progress in the statement's snapshot, and its state now.
type seenStream struct {
	*schema.Relation
	progress stream.Progress
	status   stream.Status
}

// ofStream makes rows only for a stream's owner, since an error may quote a message.
func ofStream(rows func(*dictionary.Dictionary, seenStream, emit)) func(*dictionary.Dictionary, *schema.Relation, emit) error {
	return func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
		if r.Stream == nil || !d.Rights().Owns(r.Guard) {
			return nil
		}
		progress, err := stream.ProgressOf(d.Scope().Txn, r.ID)
		if err == nil {
			seen := seenStream{r, progress, d.Host().(StreamHost).StreamStatus(r.ID)}
			rows(d, seen, func(tail row) { emit(slices.Concat(row{d.Schema(r.Schema).Name, r.Name}, tail)) })
		}
		return err
	}
}

func (s seenStream) partitions() int { return max(len(s.progress.Partitions), len(s.status.Ends)) }

// offsets returns where a partition is read next, and where it ends if that is known.
func (s seenStream) offsets(partition int) (next, end int64, known bool) {
	if partition < len(s.progress.Partitions) {
		next = s.progress.Partitions[partition].Offset
	}
	end, known = s.status.Ends[partition]
	return next, max(end, next), known && !s.Stream.Paused
}

func streamRow(d *dictionary.Dictionary, s seenStream, emit emit) {
	state, failure := s.status.State, make(row, 4)
	if s.Stream.Paused {
		state = "PAUSED"
	}
	if e := s.status.Error; e != nil {
		failure = row{e.Message, string(e.Code), dictionary.OrNull(e.Hint), s.status.ErrorTime}
	}
	var lag, committed any
	for partition, sum := 0, int64(0); partition < s.partitions(); partition++ {
		if next, end, known := s.offsets(partition); known {
			sum += end - next
			lag = sum
		}
	}
	if !s.progress.Committed.IsZero() {
		committed = s.progress.Committed
	}
	emit(slices.Concat(row{state, lag, s.progress.Applied, s.progress.Rejected, committed}, failure, row{
		d.Relation(s.Stream.Server).Name, s.Stream.Topic, strings.ToLower(cmp.Or(s.Stream.Options["format"], "json")),
		spelledID(d, s.Stream.Table), dictionary.OrNull(spelledID(d, s.Stream.ErrorTable)), d.OwnerName(s.Guard), dictionary.OrNull(s.Comment), s.Created,
	}))
}

func streamPartitionRows(_ *dictionary.Dictionary, s seenStream, emit emit) {
	for partition := range s.partitions() {
		if next, end, known := s.offsets(partition); known {
			emit(row{partition, next, end, end - next})
		} else {
			emit(row{partition, next, nil, nil})
		}
	}
}
