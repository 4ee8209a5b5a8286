import typescript from "typescript-eslint";

export default typescript.configs.strictTypeChecked.map((config) => ({
  ...config,
  files: ["*.ts"],
  languageOptions: { ...config.languageOptions, parserOptions: { projectService: true } },
}));
