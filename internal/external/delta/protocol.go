package delta

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The versions from which a protocol lists its features.
const (
	featureReader = 3
	featureWriter = 7
)

type protocol struct {
	Reader         int64    `json:"minReaderVersion"`
	Writer         int64    `json:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitempty"`
	WriterFeatures []string `json:"writerFeatures,omitempty"`
}

// unsupported names something that the protocol allows and Tarn lacks.
type unsupported string

func (u unsupported) Error() string { return string(u) }

func lacks(format string, args ...any) error { return unsupported(fmt.Sprintf(format, args...)) }

// readerFeatures are also honoured in writing. Those of variants ask nothing of a table that has no such column.
var readerFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// writerFeatures ask nothing of an append, are honoured, or are refused where the table uses them.
var writerFeatures = []string{
	"appendOnly", "changeDataFeed", "domainMetadata", "checkpointProtection", "inCommitTimestamp", "materializePartitionColumns",
	"invariants", "checkConstraints", "generatedColumns", "allowColumnDefaults", "identityColumns",
}

// columnRules are the keys of a field's metadata whose expressions are in Spark's SQL, or that need state, by their start.
var columnRules = [][2]string{
	{"delta.invariants", "an invariant"}, {"delta.generationExpression", "a generation expression"},
	{"delta.identity.", "an identity"}, {"CURRENT_DEFAULT", "a default"},
}

func (p *protocol) checkReadable() error {
	if p.Reader < 1 || p.Reader > featureReader {
		return lacks("version %d of Delta's reader protocol", p.Reader)
	}
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(readerFeatures, feature) {
			return lacks("Delta's reader feature %.100q", feature)
		}
	}
	return nil
}

func (p *protocol) mapsColumns() bool {
	return p.Reader == 2 || slices.Contains(p.ReaderFeatures, "columnMapping")
}

// hasOwnTimes reports whether commits state their times, which are otherwise those of their files.
func (s *state) hasOwnTimes() bool {
	return slices.Contains(s.protocol.WriterFeatures, "inCommitTimestamp") && s.metadata.isSet("delta.enableInCommitTimestamps")
}

// unwritable names what keeps Tarn from appending, or is empty.
func (s *state) unwritable() string {
	if s.protocol.Writer < 1 || s.protocol.Writer > featureWriter {
		return fmt.Sprintf("version %d of Delta's writer protocol", s.protocol.Writer)
	}
	for _, feature := range s.protocol.WriterFeatures {
		if !slices.Contains(writerFeatures, feature) && !slices.Contains(readerFeatures, feature) {
			return fmt.Sprintf("Delta's writer feature %.100q", feature)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.metadata.Configuration)) {
		if name, ok := strings.CutPrefix(key, "delta.constraints."); ok {
			return fmt.Sprintf("the CHECK constraint %.100q", name)
		}
	}
	for _, c := range s.shape.columns {
		if rule := c.field.rule(); rule != "" {
			return fmt.Sprintf("%s on column %q", rule, c.Name)
		}
	}
	return ""
}

func (f *field) rule() string {
	for _, rule := range columnRules {
		for key := range f.Metadata {
			if strings.HasPrefix(key, rule[0]) {
				return rule[1]
			}
		}
	}
	for _, member := range f.Type.members() {
		if rule := member.rule(); rule != "" {
			return rule
		}
		if f.Type.Name == "struct" && !member.Nullable { // Spark tests it even where the struct is NULL.
			return "a NOT NULL member"
		}
	}
	return ""
}
