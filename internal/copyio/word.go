package copyio

import (
	"encoding/binary"
	"math/bits"

	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Text is looked at a word at a time, which spares the processor a guess at where each field ends.
const (
	// WordBytes is the length of a word.
	WordBytes = 8
	// Every byte of a word set to 0x01, and to 0x80.
	lowBits, highBits = 0x0101010101010101, 0x8080808080808080
)

// WordAt returns eight bytes, with the first as the lowest.
func WordAt(data string, pos int) uint64 {
	return binary.LittleEndian.Uint64([]byte(data[pos : pos+WordBytes]))
}

// wordOrRest is WordAt with zeros past the end of data.
func wordOrRest(data string, pos int) (word uint64) {
	if pos+WordBytes <= len(data) {
		return WordAt(data, pos)
	}
	for i := len(data) - 1; i >= pos; i-- {
		word = word<<8 | uint64(data[i])
	}
	return word
}

// LeadingDigits counts the digits with which a word starts.
func LeadingDigits(word uint64) int {
	// A digit becomes its value, and adding 0x76 sets the high bit of anything more. A carry only reaches later bytes.
	word ^= '0' * lowBits
	return bits.TrailingZeros64((word+0x76*lowBits|word)&highBits) / 8
}

// valueOfDigits returns the number that the first n bytes of a word spell. It joins them in pairs, then in fours, then all.
func valueOfDigits(word uint64, n int) int64 {
	word = (word ^ '0'*lowBits) << (uint(WordBytes-n) * 8)
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64(uint32(word*10000 + word>>32))
}

// BeforeMark counts the bytes of a word before the first that is a, b, or no more than CR.
func BeforeMark(word uint64, a, b byte) int {
	// (x - n) &^ x sets the high bit of the first byte of x that is below n.
	x, y := word^uint64(a)*lowBits, word^uint64(b)*lowBits
	return bits.TrailingZeros64(((x-lowBits)&^x|(y-lowBits)&^y|(word-('\r'+1)*lowBits)&^word)&highBits) / 8
}

// ISODate reads a word such as "2024-01-" and the two bytes after it, if they are a date that exists.
func ISODate(word uint64, tens, units byte) (year, month, day int, ok bool) {
	// As in LeadingDigits, with "0000-00-" for the zeros, and no room above a hyphen.
	word ^= 0x2d30302d30303030
	if (word+0x7f76767f76767676|word)&highBits != 0 || tens-'0' > 9 || units-'0' > 9 {
		return 0, 0, 0, false
	}
	pairs := word*10 + word>>8 // Each byte is now the number that starts there, of two digits.
	year, month, day = int(byte(pairs))*100+int(byte(pairs>>16)), int(byte(pairs>>40)), int(tens-'0')*10+int(units-'0')
	return year, month, day, year > 0 && chrono.ValidCivil(year, month, day)
}
