package parser

import (
	"regexp"
	"slices"
	"strings"
)

const mask = "'********'"

// userInURL matches the user and password that a URL may have before its host.
const userInURL = `://[^/\s@']*:[^/\s@']*@`

var (
	// secretStart ends where a password may follow, even if a word before or after it is misspelt.
	secretStart = regexp.MustCompile(`(?i)password|identified|\b(?:create|alter|modify)\s+(?:user|role|group)\s+\w*|` +
		`access_(?:id|key)|session_token|externalid|sig=|(?:create|replace)\s+authorization|authorization\s*[(=]|` + userInURL)
	// quotedSecret finds a password in a comment, or in a string that holds SQL or a connection's parameters.
	quotedSecret = regexp.MustCompile(`(?i)(?:password|identified\s+by)\s*(?:[=$]|e?['"])|` +
		`(?:access_(?:id|key)|session_token|externalid)\W*[:(='"]|authorization\s*[(=]\s*e?['$]|[?&]sig=|` + userInURL)
	// missingQuote ends a string that may have been closed by the quote which was to open a password.
	missingQuote = regexp.MustCompile(`(?i)(?:password|identified\s+by|access_key|session_token)[\s=(]+$`)
	// credentialOptions are followed by a secret; AUTHORIZATION only after a parenthesis or an equals sign.
	credentialOptions = wordSet("authorization access_id access_key session_token")
)

// Redact returns a text with its passwords and other credentials masked. If the text does not parse, nobody
// can tell where a password ends, and so all is dropped from where one could start.
func Redact(text string) string {
	if !MayHoldSecret(text) {
		return text
	}
	start := secretStart.FindStringIndex(text)
	if start == nil {
		return text
	}
	if _, err := Parse(text); err != nil || !quotesAlike(text) {
		if text[start[0]] == ':' {
			start[1] = start[0] + len("://")
		}
		return text[:start[1]] + " " + mask
	}
	var (
		out            strings.Builder
		before, t      token
		ofRole, secret bool // The statement defines a role; the next value is a password.
		// The statement defines an authorization, all of whose strings are secret but for the values of a few options.
		ofAuthorization bool
		option          string // The last token that was no parenthesis or equals sign.
	)
	for l := (lexer{text: text}); before.end < len(text); before = t {
		l.scan(&t)
		between, written := text[before.end:t.start], text[t.start:t.end]
		if quotedSecret.MatchString(between) {
			between = " "
		}
		switch isValue := t.kind == stringToken || ofRole && (t.isLabel() || t.kind == numberToken); {
		case t.kind == stringToken && missingQuote.MatchString(t.text):
			return out.String() + between + mask
		case secret && (t.key == "=" || t.key == "by"):
		case secret && isValue && t.key != "null", (t.kind == stringToken || t.kind == quotedNameToken) && quotedSecret.MatchString(t.text):
			written, secret = mask, t.key == "password" // That word may have been the role's name.
		case t.kind == stringToken && (ofAuthorization && !slices.Contains(openOptions, option) || credentialOptions[option] && before.key != "authorization"):
			written = mask
		case t.key == ";":
			ofRole, ofAuthorization, secret = false, false, false
		default:
			secret = t.key == "password" || t.key == "identified"
			ofRole = ofRole || (t.key == "user" || t.key == "role" || t.key == "group") &&
				(before.key == "create" || before.key == "alter" || before.key == "modify")
			ofAuthorization = ofAuthorization || t.key == "authorization" && (before.key == "create" || before.key == "replace")
		}
		if t.key != "(" && t.key != "=" {
			option = t.key
		}
		out.WriteString(between)
		out.WriteString(written)
	}
	return out.String()
}

// MayHoldSecret reports whether a text has a place where a password could start. It takes about a nanosecond for each byte.
func MayHoldSecret(text string) bool {
	for i := range len(text) {
		switch rest := text[i:]; rest[0] | 0x20 {
		case 'p':
			if startsWith(rest, "password") {
				return true
			}
		case 'i':
			if startsWith(rest, "identified") {
				return true
			}
		case 'c', 'm':
			if startsRoleDefinition(rest) {
				return true
			}
		case 'a':
			if startsRoleDefinition(rest) || startsWith(rest, "access_key") || startsWith(rest, "access_id") ||
				startsWith(rest, "authorization") && givesCredentials(text[:i], rest[len("authorization"):]) {
				return true
			}
		case ':':
			if strings.HasPrefix(rest, "://") && hasUser(rest[len("://"):]) {
				return true
			}
		case 's':
			if startsWith(rest, "session_token") || startsWith(rest, "sig=") {
				return true
			}
		}
	}
	return false
}

// hasUser reports whether the rest of a URL has a colon and then an at sign before its path.
func hasUser(rest string) bool {
	end := strings.IndexAny(rest, "/@' ")
	return end > 0 && rest[end] == '@' && strings.Contains(rest[:end], ":")
}

const blanks = " \t\n\f\r"

// givesCredentials judges by the text around the word AUTHORIZATION whether it defines one or gives one inline.
func givesCredentials(before, after string) bool {
	before = strings.TrimRight(before, blanks)
	endsWith := func(word string) bool { return startsWith(before[max(len(before)-len(word), 0):], word) }
	value := strings.TrimLeft(after, blanks+"(=")
	return endsWith("create") || endsWith("replace") || startsWith(value, "'") || startsWith(value, "$") || startsWith(value, "e'")
}

func startsRoleDefinition(text string) bool {
	if !startsWith(text, "create") && !startsWith(text, "alter") && !startsWith(text, "modify") {
		return false
	}
	rest := text[len("alter"):]
	if text[0]|0x20 != 'a' {
		rest = rest[1:]
	}
	object := strings.TrimLeft(rest, blanks)
	return object != rest && (startsWith(object, "user") || startsWith(object, "role") || startsWith(object, "group"))
}

// startsWith ignores the case of text. The word is of small letters.
func startsWith(text, word string) bool {
	if len(text) < len(word) {
		return false
	}
	for i := range len(word) {
		if text[i]|0x20 != word[i]|0x20 {
			return false
		}
	}
	return true
}
