package parser

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var splSeeds = []string{
	`(IN a INTEGER, OUT b VARCHAR(9)) DYNAMIC RESULT SETS 1 SQL SECURITY INVOKER top_: BEGIN
		DECLARE x, y INTEGER DEFAULT 0; DECLARE gone CONDITION FOR SQLSTATE '42000';
		DECLARE c CURSOR WITH RETURN ONLY FOR SELECT 1 FROM t FOR READ ONLY;
		DECLARE EXIT HANDLER FOR gone, NOT FOUND BEGIN GET DIAGNOSTICS EXCEPTION 1 b = MESSAGE_TEXT; RESIGNAL; END;
		l: WHILE x < :a DO SET x = CASE WHEN x > 1 THEN 2 ELSE 3 END; IF x = 1 THEN ITERATE l; ELSEIF x = 2 THEN LEAVE l; END IF; END WHILE l;
		FOR r AS k CURSOR FOR SELECT n FROM t DO INSERT INTO u VALUES (r.n); END FOR;
		REPEAT FETCH c INTO x; UNTIL SQLCODE <> 0 END REPEAT;
		CASE x WHEN 1 THEN SIGNAL SQLSTATE 'U0001' SET MESSAGE_TEXT = 'no'; ELSE OPEN c; END CASE;
		BEGIN TRANSACTION; SELECT n INTO :y FROM t; END TRANSACTION;
		CALL dbc.sysexecsql('DROP TABLE t;'); PREPARE s FROM b; EXECUTE s USING x; END top_`,
	`() BEGIN END`,
	`() UPDATE t SET n = 1`,
}

var plpgsqlSeeds = []string{
	`<<o>> DECLARE n CONSTANT int := 1; r record; w t%ROWTYPE; v t.n%TYPE; c CURSOR (k int) FOR SELECT k; a ALIAS FOR $1;
	BEGIN FOR i IN REVERSE 9..1 BY 2 LOOP CONTINUE WHEN i = 3; v[i] := o.n; END LOOP;
		FOR r IN EXECUTE 'select $1' USING n LOOP RETURN NEXT r; END LOOP; FOREACH v IN ARRAY a LOOP EXIT; END LOOP;
		SELECT 1 INTO STRICT v; PERFORM 1; ASSERT v > 0, 'no'; OPEN c(k := 1); MOVE LAST FROM c; RETURN QUERY SELECT 1;
	EXCEPTION WHEN division_by_zero OR SQLSTATE '22003' THEN RAISE NOTICE '% %%', SQLERRM USING HINT = 'x'; RAISE; END o`,
}

func TestSplitKeepsProceduresWhole(t *testing.T) {
	for _, seed := range splSeeds {
		definition := "REPLACE PROCEDURE p " + seed
		statements, rest := SplitIn(dialect.TeradataBTET, definition+"; SEL 1;")
		require.Equal(t, []string{definition, "SEL 1"}, statements)
		require.Empty(t, rest)
		_, err := ParseIn(dialect.TeradataBTET, definition)
		require.NoError(t, err)
	}
}

func FuzzRoutine(f *testing.F) {
	for _, seed := range splSeeds {
		f.Add(Enclose(dialect.TeradataBTET, seed), true)
	}
	for _, seed := range plpgsqlSeeds {
		_, err := ParseRoutine(ast.PLpgSQL, seed)
		require.NoError(f, err)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, spl bool) {
		language := ast.PLpgSQL
		if spl {
			language = ast.SPL
		}
		if _, err := ParseRoutine(language, text); err != nil {
			require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code)
		}
	})
}
