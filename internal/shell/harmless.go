package shell

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// appendHarmless appends text, spelling out the characters that would move a terminal's cursor,
// change its state or reorder what it shows. With layout, line feeds and tabs pass.
func appendHarmless(dst []byte, text string, layout bool) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case ' ' <= r && r <= '~', layout && (r == '\n' || r == '\t'):
			dst = append(dst, byte(r))
		case r == '\t':
			dst = append(dst, `\t`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r < ' ', r == utf8.RuneError && size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			// JSON may hold these unescaped, and keeps its meaning with this spelling.
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// visible returns text as one harmless line.
func visible(text string) string { return string(appendHarmless(nil, text, false)) }

// harmlessWriter guards a terminal from what is written to it.
type harmlessWriter struct{ terminal io.Writer }

func (w harmlessWriter) Write(p []byte) (int, error) {
	if _, err := w.terminal.Write(appendHarmless(make([]byte, 0, len(p)), string(p), true)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Guarded returns a writer that makes each whole text that it is given harmless.
func Guarded(terminal io.Writer) io.Writer { return harmlessWriter{terminal} }

// Harmless returns a message without the characters that would steer a terminal.
func Harmless(message string) string { return string(appendHarmless(nil, message, true)) }
