package function

import (
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The entries about characters that Latin-1 lacks.
const (
	// FirstNotLatin gives the place of the first, or 0.
	FirstNotLatin = "first_not_latin"
	// ToLatin refuses them or, if its second argument is true, puts the substitute character in their place.
	ToLatin = "to_latin"
)

// FitBytes names the entry that cuts bytes to a size and, if its third argument is true, pads them with zeros.
const FitBytes = "fit_bytes"

// maxCompared bounds the product of the lengths of two strings whose distance is measured.
const maxCompared = 1 << 26

func init() {
	extend("editdistance(text, text, ci int4 = 1, cd int4 = 1, cs int4 = 1, ct int4 = 1) int4").does(weightedDistance)
	extend("ngram(text, text, int4) int4").does(try3(sharedGrams))
	extend("soundex(text) text").safe().does(fn1(soundex))
	extend("char2hexint(text) text").safe().does(fn1(func(s string) string {
		var out []byte
		width := 2 + 2*oneIf(firstNotLatin(s) > 0)
		for _, unit := range utf16.Encode([]rune(s)) {
			out = fmt.Appendf(out, "%0*X", width, unit)
		}
		return string(out)
	}))
	extend(FirstNotLatin + "(text) int4").safe().does(fn1(firstNotLatin))
	extend(ToLatin + "(text, bool) text").does(try2(func(s string, substitutes bool) (string, error) {
		if !substitutes && firstNotLatin(s) > 0 {
			return "", sqlerr.New(sqlerr.UntranslatableCharacter, "%s has a character that LATIN lacks", chrono.Quote(s))
		}
		return strings.Map(func(r rune) rune { return [...]rune{r, '\x1a'}[oneIf(!isLatin(r))] }, s), nil
	}))
	extend(FitBytes + "(bytea, int4, bool) bytea").does(try3(func(s string, size int, pads bool) (string, error) {
		if s = s[:byteUnits.offset(s, size)]; !pads || len(s) >= size {
			return s, nil
		}
		if size > maxBytes {
			return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "BYTE holds at most %d bytes", maxBytes)
		}
		return s + strings.Repeat("\x00", size-len(s)), nil
	}))
	extend("from_bytes(bytea, text) text").does(try2(fromBytes))
	extend("to_bytes(text, text) bytea").does(try2(toBytes))
	for _, t := range integerTypes {
		extend("countset(%s, target int4 = 1) int4", t.Kind.InternalName()).prepares(func(call *Call) Body {
			width := 8 * int(t.Size()) >> oneIf(call.Args[0].OneByte)
			return try2(func(n int64, target int) (int, error) {
				if target != 0 && target != 1 {
					return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a bit is 0 or 1, not %d", target)
				}
				return bits.OnesCount64(uint64(n^int64(target-1)) << (64 - width)), nil
			})
		})
	}
}

// isLatin takes in the characters of both ISO 8859-1 and ISO 8859-15.
func isLatin(r rune) bool {
	return r <= unicode.MaxLatin1 || strings.ContainsRune("€ŠšŽžŒœŸ", r)
}

func firstNotLatin(s string) int {
	return slices.IndexFunc([]rune(s), func(r rune) bool { return !isLatin(r) }) + 1
}

// weightedDistance is the least cost of insertions, deletions, substitutions and swaps of neighbours.
func weightedDistance(_ *types.Env, args []types.Value) (types.Value, error) {
	a, b := []rune(args[0].Str()), []rune(args[1].Str())
	insert, remove, substitute, swap := args[2].Int(), args[3].Int(), args[4].Int(), args[5].Int()
	if min(insert, remove, substitute, swap) < 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "the costs of editdistance cannot be negative")
	}
	if len(a)*len(b) > maxCompared {
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "the product of the lengths of editdistance's strings is over %d", maxCompared)
	}
	older, previous, row := make([]int64, len(b)+1), make([]int64, len(b)+1), make([]int64, len(b)+1)
	for j := range row {
		row[j] = int64(j) * insert
	}
	for i := range a {
		older, previous, row = previous, row, older
		row[0] = previous[0] + remove
		for j := range b {
			row[j+1] = min(row[j]+insert, previous[j+1]+remove, previous[j]+substitute*int64(oneIf(a[i] != b[j])))
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+swap)
			}
		}
	}
	return integerValue(types.Of(types.Int4), row[len(b)], true)
}

// sharedGrams counts the runs of n characters that both strings have.
func sharedGrams(a, b string, n int) (shared int, _ error) {
	if n < 1 {
		return 0, errNotPositive("length", "ngram")
	}
	unmatched := map[string]int{}
	for side, s := range [...]string{a, b} {
		var starts []int
		for at := range s + " " {
			if starts = append(starts, at); len(starts) <= n {
				continue
			}
			switch gram := s[starts[len(starts)-1-n]:at]; {
			case side == 0:
				unmatched[gram]++
			case unmatched[gram] > 0:
				unmatched[gram]--
				shared++
			}
		}
	}
	return shared, nil
}

func soundex(s string) string {
	const codes, length = "0123012-02245501262301-202", 4 // A vowel parts equal codes; H and W do not.
	var out []byte
	var last byte
	for _, letter := range []byte(strings.ToUpper(s)) {
		if letter < 'A' || letter > 'Z' {
			continue
		}
		switch code := codes[letter-'A']; {
		case out == nil:
			out, last = append(out, letter), code
		case code == '-' || code == last:
		case code == '0':
			last = code
		default:
			out, last = append(out, code), code
		}
	}
	return (string(out) + "0000")[:length]
}

// maxBytes bounds a value that is padded, or converted between bases.
const maxBytes = 64000

// baseNamed returns 0 for ASCII.
func baseNamed(encoding string, length int) (int, error) {
	base, ok := map[string]int{"ascii": 0, "base2": 2, "base8": 8, "base10": 10, "base16": 16, "base36": 36}[strings.ToLower(encoding)]
	switch {
	case !ok:
		return 0, sqlerr.Unsupported("the encoding %s", chrono.Quote(encoding)).WithHint("The encodings are ascii, base2, base8, base10, base16 and base36.")
	case length > maxBytes:
		return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "a value to encode or decode can be at most %d bytes long", maxBytes)
	}
	return base, nil
}

// fromBytes spells bytes as a signed number in two's complement.
func fromBytes(s, encoding string) (string, error) {
	base, err := baseNamed(encoding, len(s))
	switch {
	case err != nil || s == "":
		return "", err
	case base == 0 && strings.ContainsFunc(s, func(r rune) bool { return r == 0 || r > unicode.MaxASCII }):
		return "", sqlerr.New(sqlerr.CharacterNotInRepertoire, "the bytes are not ASCII text")
	case base == 0:
		return s, nil
	}
	n := new(big.Int).SetBytes([]byte(s))
	if s[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(s))))
	}
	return strings.ToUpper(n.Text(base)), nil
}

func toBytes(s, encoding string) (string, error) {
	base, err := baseNamed(encoding, len(s))
	if err != nil || base == 0 || s == "" {
		return s, err
	}
	n, ok := new(big.Int).SetString(s, base)
	if !ok {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a number in base %d", chrono.Quote(s), base)
	}
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 {
		size = new(big.Int).Not(n).BitLen()/8 + 1
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return string(n.FillBytes(make([]byte, size))), nil
}
