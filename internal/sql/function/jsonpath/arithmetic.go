package jsonpath

import (
	"math/big"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// maxDigits bounds the length of an operand of arithmetic.
const maxDigits = 1000

// number is a JSON number, which has any size and its own scale, unlike a SQL numeric.
type number struct {
	value           *big.Rat
	whole, fraction string // The digits, without leading zeros before the point.
}

func (q sequence) number(s scope, operator string) (n number, _ error) {
	items, err := q.collect(s)
	switch {
	case err != nil:
		return n, err
	case len(items) != 1 || jsontext.KindOf(items[0]) != jsontext.Number:
		return n, sqlerr.New(sqlerr.SingletonJSONItemRequired, "each operand of %s in a JSON path must be one number", operator)
	case len(items[0]) > maxDigits:
		return n, sqlerr.New(sqlerr.ProgramLimitExceeded, "arithmetic in a JSON path takes at most %d digits", maxDigits)
	}
	n.value, _ = new(big.Rat).SetString(items[0])
	n.whole, n.fraction, _ = strings.Cut(strings.TrimLeft(items[0], "-0"), ".")
	return n, nil
}

// leadingGroup returns the place and the digits of n's first group of four digits that is not zero.
func (n number) leadingGroup() (place int, digits string) {
	groups := (len(n.whole) + 3) / 4
	padded := strings.Repeat("0", 4*groups-len(n.whole)) + n.whole + n.fraction + "000"
	for at := 0; at+4 <= len(padded); at += 4 {
		if digits = padded[at : at+4]; digits != "0000" {
			return groups - 1 - at/4, digits
		}
	}
	return 0, "0000"
}

// quotientPlaces gives a / b at least 16 significant digits, by the estimate that PostgreSQL makes.
func quotientPlaces(a, b number) int {
	aPlace, aDigits := a.leadingGroup()
	bPlace, bDigits := b.leadingGroup()
	if aDigits <= bDigits {
		aPlace--
	}
	return 16 - 4*(aPlace-bPlace)
}

func calculate(operator string, a, b number) (string, error) {
	result, places := new(big.Rat), max(len(a.fraction), len(b.fraction))
	switch {
	case operator == "+":
		result.Add(a.value, b.value)
	case operator == "-":
		result.Sub(a.value, b.value)
	case operator == "*":
		result.Mul(a.value, b.value)
		places = len(a.fraction) + len(b.fraction)
	case b.value.Sign() == 0:
		return "", sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	case operator == "/":
		result.Quo(a.value, b.value)
		places = max(places, quotientPlaces(a, b))
	default:
		result.Quo(a.value, b.value)
		result.SetInt(new(big.Int).Quo(result.Num(), result.Denom()))
		result.Sub(a.value, result.Mul(result, b.value))
	}
	return jsontext.Normalize(result.FloatString(places))
}

func arithmetic(operator string, left, right sequence) sequence {
	return func(s scope, emit sink) error {
		a, err := left.number(s, operator)
		if err != nil {
			return err
		}
		b, err := right.number(s, operator)
		if err != nil {
			return err
		}
		result, err := calculate(operator, a, b)
		if err != nil {
			return err
		}
		return emit(result)
	}
}

func signed(operator string) step {
	return func(_ scope, item string, emit sink) error {
		switch {
		case jsontext.KindOf(item) != jsontext.Number:
			return sqlerr.New(sqlerr.JSONNumberNotFound, "the operand of %s in a JSON path must be a number", operator)
		case operator == "+" || strings.Trim(item, "0.") == "":
			return emit(item)
		}
		return emit(strings.TrimPrefix("-"+item, "--"))
	}
}
