package types

import (
	"encoding/hex"
	"net/netip"
	"strings"
)

// NewInet returns an inet. It is held, and stored, as the hex digits of these bytes, which sort as PostgreSQL's do:
//
//	size of the address | the network | bits of the network | the address
func NewInet(p netip.Prefix) Value {
	address := p.Addr().AsSlice()
	held := append([]byte{byte(len(address))}, p.Masked().Addr().AsSlice()...)
	return NewString(hex.EncodeToString(append(append(held, byte(p.Bits())), address...)))
}

// Inet reads an inet that is not NULL.
func (v Value) Inet() netip.Prefix {
	held, _ := hex.DecodeString(v.text)
	size := len(held)/2 - 1
	address, _ := netip.AddrFromSlice(held[size+2:])
	return netip.PrefixFrom(address, int(held[size+1]))
}

func parseInet(text string) (Value, error) {
	if strings.Contains(text, "/") {
		if p, err := netip.ParsePrefix(text); err == nil {
			return NewInet(p), nil
		}
	} else if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return NewInet(netip.PrefixFrom(address, address.BitLen())), nil
	}
	return Null, invalidText(Inet, text)
}

func appendInet(dst []byte, v Value) []byte {
	p := v.Inet()
	if p.IsSingleIP() {
		return p.Addr().AppendTo(dst)
	}
	return p.AppendTo(dst)
}

// A binary inet is:
//
//	family | bits of the network | is a cidr | size of the address | the address
const inetHeaderSize = 4

func inetFamily(address netip.Addr) byte {
	if address.Is4() {
		return 2
	}
	return 3
}

func parseBinaryInet(data []byte) (Value, error) {
	if len(data) > inetHeaderSize && int(data[3]) == len(data)-inetHeaderSize {
		address, _ := netip.AddrFromSlice(data[inetHeaderSize:])
		if p := netip.PrefixFrom(address, int(data[1])); p.IsValid() && data[0] == inetFamily(address) {
			return NewInet(p), nil
		}
	}
	return Null, invalidBinary(Of(Inet), "Its header does not match its address.")
}

func appendBinaryInet(dst []byte, v Value) []byte {
	p := v.Inet()
	address := p.Addr().AsSlice()
	return append(append(dst, inetFamily(p.Addr()), byte(p.Bits()), 0, byte(len(address))), address...)
}
