package auth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xdg-go/scram"
)

func verifierOf(t *testing.T, password string) string {
	t.Helper()
	verifier, err := NewVerifier(password)
	require.NoError(t, err)
	return verifier
}

// logIn plays the client. It returns the server's challenge, and its verdict on the proof.
func logIn(t *testing.T, verifier, password string) (challenge string, err error) {
	t.Helper()
	client, err := scram.SHA256.NewClientUnprepped("", password, "")
	require.NoError(t, err)
	conversation := client.NewConversation()
	exchange, err := NewExchange(verifier, nil)
	require.NoError(t, err)

	first, err := conversation.Step("")
	require.NoError(t, err)
	reply, err := exchange.Step([]byte(first))
	require.NoError(t, err, "nobody is refused before the proof")
	proof, err := conversation.Step(string(reply))
	require.NoError(t, err)
	signature, err := exchange.Step([]byte(proof))
	if err == nil {
		_, err := conversation.Step(string(signature))
		require.NoError(t, err, "the server proves itself too")
	}
	return string(reply), err
}

func TestOnlyTheRightPasswordIsAccepted(t *testing.T) {
	for _, password := range []string{"plain", "with $:,= marks", "pässwörd", "a bell \a that SASLprep refuses"} {
		verifier := verifierOf(t, password)
		require.NotEqual(t, verifier, verifierOf(t, password), "each has its own salt")
		for attempt, want := range map[string]error{password: nil, password + "x": ErrRefused, "": ErrRefused, verifier: ErrRefused} {
			_, err := logIn(t, verifier, attempt)
			require.Equal(t, want, err, attempt)
			require.Equal(t, want, CheckPassword(verifier, attempt), attempt)
		}
	}
}

func TestPasswordsAreNormalised(t *testing.T) {
	require.NoError(t, CheckPassword(verifierOf(t, "cafe\u0301"), "caf\u00e9"))
}

func TestVerifierMadeByPostgreSQL(t *testing.T) {
	const verifier = "SCRAM-SHA-256$4096:ff/gTD6sHotXVddXhghq8Q==$EE1FekQs2mbc5Pn1FqsfLCAVihAy/i9csf0OxrF/xJk=:NS8L/jRcCkKm86fX4Cq79niF0OY6rOrGu61sz52cdjo="
	_, err := logIn(t, verifier, "mountain lake")
	require.NoError(t, err)
}

func TestUnknownUsersLookLikeKnownOnes(t *testing.T) {
	saltAndCount := func(verifier string) string {
		challenge, err := logIn(t, verifier, "guess")
		require.Equal(t, ErrRefused, err)
		_, rest, _ := strings.Cut(challenge, ",")
		return rest
	}
	unknown := saltAndCount(Decoy([]byte("key"), "bob"))
	require.Equal(t, unknown, saltAndCount(Decoy([]byte("key"), "bob")))
	require.NotEqual(t, unknown, saltAndCount(Decoy([]byte("key"), "cat")))
	require.Len(t, unknown, len(saltAndCount(verifierOf(t, "secret"))))
}

func TestDamagedVerifiersAdmitNobody(t *testing.T) {
	good := verifierOf(t, "secret")
	for _, verifier := range []string{"", "secret", good[:40], good + ":x", strings.Replace(good, "4096", "many", 1), strings.Replace(good, "256", "1", 1)} {
		require.Equal(t, ErrRefused, CheckPassword(verifier, "secret"), verifier)
		require.Equal(t, ErrRefused, CheckPassword(verifier, ""), verifier)
	}
}

func FuzzExchange(f *testing.F) {
	verifier, err := NewVerifier("secret")
	require.NoError(f, err)
	f.Add("n,,n=,r=abc", "c=biws,r=abc,p=AAAA")
	f.Add("p=tls-server-end-point,,n=,r=abc", "")
	f.Add("y,,n=,r=abc", "n,,n=,r=abc")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		exchange, err := NewExchange(verifier, nil)
		require.NoError(t, err)
		if _, err = exchange.Step([]byte(first)); err == nil {
			_, err = exchange.Step([]byte(second))
		}
		require.Equal(t, ErrRefused, err)
	})
}
