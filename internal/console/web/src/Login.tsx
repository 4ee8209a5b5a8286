import { useState } from "preact/hooks";
import { call, lapsed, type Problem, problemOf, type Visit, visit } from "./api/call.ts";
import { focus } from "./ui/focus.ts";
import { ProblemBox } from "./ui/Problem.tsx";

const ended: Problem = { severity: "NOTICE", code: "", message: "Your login has ended.", detail: "Any open transaction was rolled back." };

export function Login() {
  const [problem, setProblem] = useState(lapsed.value ? ended : undefined);
  const [waiting, setWaiting] = useState(false);

  async function logIn(form: HTMLFormElement) {
    lapsed.set(false);
    setWaiting(true);
    try {
      visit.set(await call<Visit>("POST", "login", Object.fromEntries(new FormData(form))));
    } catch (error) {
      setProblem(problemOf(error));
      setWaiting(false);
    }
  }

  return (
    <main class="login">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          void logIn(event.currentTarget);
        }}
      >
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Log in to Tarn</h1>
        <label class="field">
          User
          <input name="user" required autocomplete="username" autocapitalize="none" spellcheck={false} ref={focus} />
        </label>
        <label class="field">
          Password
          <input name="password" type="password" required autocomplete="current-password" />
        </label>
        <label class="field">
          Database
          <input name="database" placeholder="tarn" autocapitalize="none" spellcheck={false} />
        </label>
        {problem && <ProblemBox problem={problem} />}
        <button class="primary" disabled={waiting}>
          Log in
        </button>
      </form>
      <a class="quiet" href="licences.txt">
        Third-party licences
      </a>
    </main>
  );
}
