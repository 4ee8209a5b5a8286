import typescript from "typescript-eslint";

const markup = "/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/";

export default [
  ...typescript.configs.strictTypeChecked,
  {
    rules: {
      "no-restricted-syntax": ["error", { selector: `:matches(Identifier, JSXIdentifier)[name=${markup}]`, message: "Text goes into the page only as text." }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
].map((config) => ({
  ...config,
  files: ["**/*.ts", "**/*.tsx"],
  languageOptions: { ...config.languageOptions, parserOptions: { projectService: true } },
}));
