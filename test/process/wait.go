package process

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds a wait for what must happen. It is long, since background work has the lowest priority and a busy machine starves it.
const Patience = 3 * time.Minute

// Await waits for a condition, which it tests on the caller's goroutine.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began, pause := time.Now(), time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		require.Less(t, time.Since(began), Patience, "waiting for %s", what)
		time.Sleep(pause)
	}
}

// AwaitAnswer waits until ask gives an answer.
func AwaitAnswer(t testing.TB, want, question string, ask func() string) {
	t.Helper()
	var got string
	defer func() {
		if got != want {
			t.Logf("the last answer was %q, not %q", got, want)
		}
	}()
	Await(t, question, func() bool {
		got = ask()
		return got == want
	})
}
