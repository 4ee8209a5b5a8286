// All that knows CodeMirror, with completion.ts. It is loaded with the editor, and imports nothing of the rest.
import { acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState } from "@codemirror/state";
import { drawSelection, EditorView, highlightActiveLine, highlightActiveLineGutter, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { language, type Vocabulary } from "./completion.ts";

const highlights = HighlightStyle.define([
  { tag: tags.keyword, class: "sql-keyword" },
  { tag: [tags.string, tags.special(tags.string)], class: "sql-string" },
  { tag: [tags.number, tags.bool, tags.null], class: "sql-number" },
  { tag: [tags.typeName, tags.standard(tags.name)], class: "sql-type" },
  { tag: tags.comment, class: "sql-comment" },
]);

export interface Hooks {
  changed: (text: string) => void;
  /** What each key does, ahead of the editor's own. */
  keys: Record<string, () => void>;
}

/** The text of one tab. */
export class Code {
  readonly #view: EditorView;
  readonly #language = new Compartment();

  constructor(text: string, hooks: Hooks) {
    const own = Object.entries(hooks.keys).map(([key, act]) => ({
      key,
      run: () => {
        act();
        return true;
      },
    }));
    this.#view = new EditorView({
      doc: text,
      extensions: [
        keymap.of([...own, { key: "Tab", run: acceptCompletion }, indentWithTab, ...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        [lineNumbers(), highlightActiveLine(), highlightActiveLineGutter(), drawSelection(), highlightSelectionMatches()],
        [history(), bracketMatching(), closeBrackets(), autocompletion({ icons: false }), syntaxHighlighting(highlights)],
        placeholder("Write SQL here"),
        this.#language.of([]),
        EditorView.lineWrapping,
        EditorState.allowMultipleSelections.of(true),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.cspNonce.of(document.querySelector<HTMLElement>("[property=style-nonce]")?.nonce ?? ""),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) hooks.changed(update.state.doc.toString());
        }),
      ],
    });
  }

  get element(): HTMLElement {
    return this.#view.dom;
  }

  get selection(): { from: number; to: number } {
    return this.#view.state.selection.main;
  }

  focus(): void {
    this.#view.focus();
  }

  destroy(): void {
    this.#view.destroy();
  }

  teach(vocabulary: Vocabulary): void {
    this.#view.dispatch({ effects: this.#language.reconfigure(language(vocabulary)) });
  }

  insert(text: string): void {
    this.#view.dispatch(this.#view.state.replaceSelection(text), { scrollIntoView: true });
    this.focus();
  }

  moveTo(at: number): void {
    this.#view.dispatch({ selection: { anchor: Math.min(at, this.#view.state.doc.length) }, scrollIntoView: true });
    this.focus();
  }

  /** Underlines the word at an offset, or with none takes the line away. */
  mark(error?: { at: number; message: string }): void {
    const { state } = this.#view;
    if (!error) {
      this.#view.dispatch(setDiagnostics(state, []));
      return;
    }
    const from = Math.min(error.at, state.doc.length);
    const to = Math.min(Math.max(state.wordAt(from)?.to ?? 0, from + 1), state.doc.length);
    this.#view.dispatch(setDiagnostics(state, [{ from, to, severity: "error", message: error.message }]), { effects: EditorView.scrollIntoView(from) });
  }
}
