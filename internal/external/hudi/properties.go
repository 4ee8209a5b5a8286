package hudi

import (
	"strconv"
	"strings"
	"unicode/utf16"
)

// properties are those of hoodie.properties.
type properties map[string]string

const blanks = " \t\f"

// parseProperties reads the text format of Java's Properties.
func parseProperties(text string) properties {
	p := properties{}
	var pending strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(strings.TrimRight(line, "\r\n"), blanks)
		if pending.Len() == 0 && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			pending.WriteString(line[:len(line)-1])
			continue
		}
		p.add(pending.String() + line)
		pending.Reset()
	}
	if pending.Len() > 0 {
		p.add(pending.String())
	}
	return p
}

func (p properties) add(line string) {
	key, rest := unescape(line, "=:"+blanks)
	if rest = strings.TrimLeft(rest, blanks); rest != "" && (rest[0] == '=' || rest[0] == ':') {
		rest = strings.TrimLeft(rest[1:], blanks)
	}
	p[key], _ = unescape(rest, "")
}

// unescape reads up to the first of some characters that has no backslash before it.
func unescape(text, stops string) (value, rest string) {
	var units []uint16
	for ; text != "" && !strings.Contains(stops, text[:1]); text = text[1:] {
		unit := uint16(text[0]) // Latin-1.
		if unit == '\\' && len(text) > 1 {
			text = text[1:]
			unit = uint16(text[0])
			if at := strings.IndexByte("tnrf", text[0]); at >= 0 {
				unit = uint16("\t\n\r\f"[at])
			} else if unit == 'u' && len(text) > 4 {
				if code, err := strconv.ParseUint(text[1:5], 16, 16); err == nil {
					unit, text = uint16(code), text[4:]
				}
			}
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units)), text
}
