// Bundles the extension and its chat webview into dist/. `scripts/dev.py vsix` puts the runtime's wheel beside them.
import { build } from "esbuild";

const common = { bundle: true, minify: true, outdir: "dist", legalComments: "linked", logLevel: "warning" };
// The extension runs on the Node.js inside VS Code, not on the one that builds it.
await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", target: "node22", external: ["vscode"] }),
  build({ ...common, entryPoints: { chat: "webview/main.tsx" }, target: "es2022", loader: { ".ttf": "file" } }),
]);
