package text

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
)

// The weights, from f, the count of a token in a document, and the sum and the greatest of those;
// and from the numbers of all documents and of those that have the token.
var (
	termWeights = map[string]string{
		"BOOL": "1::float8", "COUNT": "f", "NORMAL": "f / words", "LOG": "1 + ln(f)",
		"AUGMENT": "0.5 + 0.5 * f / most",
	}
	documentWeights = map[string]string{
		"UNARY": "1::float8", "LOG": "ln(docs / having_it)", "LOGNORM": "1 + ln(docs / having_it)", "SMOOTH": "1 + ln((1 + docs) / (1 + having_it))",
	}
	norms = map[string]string{"L1": "sum(tf * idf)", "L2": "sqrt(sum(tf * idf * tf * idf))"}
)

func init() {
	operator.Register(&operator.Function{
		Name: "TD_TFIDF", Inputs: []operator.Input{operator.InputTable},
		Arguments: []operator.Argument{
			{Name: "DocIdColumn", Kind: operator.Columns, Required: true},
			{Name: "TokenColumn", Kind: operator.Columns, Required: true},
			{Name: "TFNormalization", Choices: "BOOL COUNT NORMAL LOG AUGMENT", Default: "NORMAL"},
			{Name: "IDFNormalization", Choices: "UNARY LOG LOGNORM SMOOTH", Default: "LOG"},
			{Name: "Regularization", Choices: "NONE L1 L2", Default: "NONE"},
			operator.Accumulate,
		},
		Expand: weigh,
	})
}

func weigh(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	doc, token := c.Column("DocIdColumn", in), c.Textual("TokenColumn", c.Column("TokenColumn", in))
	kept := operator.Without(c.Columns("Accumulate", in), doc, token)
	counts := c.Query("SELECT %s FROM %s WHERE %s GROUP BY 1, 2",
		operator.List([]string{doc.SQL, token.SQL, "count(*)::float8"}, operator.Each(kept, func(k operator.Column) string { return k.As("any_value(" + k.SQL + ")") })),
		in, operator.AllKnown([]operator.Column{doc, token}))
	weights := c.Query(`SELECT token, %s FROM (SELECT token, count(*)::float8 FROM %s s(doc, token) GROUP BY 1) t(token, having_it),
		(SELECT count(DISTINCT doc)::float8 FROM %[2]s s(doc)) d(docs)`, documentWeights[c.String("IDFNormalization")], counts)
	// Figures of whole documents are joined in, which is faster than a window.
	from, tf := counts.SQL+" s(doc, token, f) JOIN "+weights.SQL+" w(token, idf) USING (token)", termWeights[c.String("TFNormalization")]
	if strings.Contains(tf, "words") || strings.Contains(tf, "most") {
		from += " JOIN (SELECT doc, sum(f) AS words, max(f) AS most FROM " + counts.SQL + " s(doc, token, f) GROUP BY doc) d USING (doc)"
	}
	from, score := fmt.Sprintf("(SELECT *, %s AS tf FROM %s) s", tf, from), "tf * idf"
	if norm := norms[c.String("Regularization")]; norm != "" {
		from, score = fmt.Sprintf("%s JOIN (SELECT doc, %s AS norm FROM %[1]s GROUP BY doc) n USING (doc)", from, norm), "coalesce(tf * idf / nullif(norm, 0), 0)"
	}
	items := []string{doc.As("doc"), token.As("token"), "tf AS td_tf", "idf AS td_idf", score + " AS td_tf_idf"}
	return c.Query("SELECT %s FROM %s", operator.List(items, operator.Items(counts.Columns[3:])), from)
}
