// Prints the target that the TypeScript compiler resolves for each call, or with --references for each name.
// Usage: node typescript.cjs ROOT DIRECTORY [--references]
const path = require("node:path");
const ts = require("typescript");

const root = path.resolve(process.argv[2]);
const files = ts.sys.readDirectory(path.join(root, process.argv[3]), [".ts", ".tsx"], ["**/node_modules"]);
const program = ts.createProgram(files, {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  jsx: ts.JsxEmit.Preserve,
  strict: true,
});
const checker = program.getTypeChecker();

function formatLocation(node) {
  const file = node.getSourceFile();
  const line = file.getLineAndCharacterOfPosition(node.getStart()).line + 1;
  return `${path.relative(root, file.fileName)}:${line}`;
}

function printCalls(node) {
  const callee = ts.isCallExpression(node) || ts.isNewExpression(node) ? node.expression : undefined;
  const name = callee && ts.isPropertyAccessExpression(callee) ? callee.name : callee;
  if (name && ts.isMemberName(name)) {
    let symbol = checker.getSymbolAtLocation(name);
    if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
    for (const declaration of symbol?.declarations ?? []) {
      console.log(`${formatLocation(name)}\t${formatLocation(declaration.name ?? declaration)}\t${symbol.name}`);
    }
  }
  ts.forEachChild(node, printCalls);
}

/** A key in a literal or a pattern also refers to the property of the expected or destructured type. */
function listSymbols(name) {
  const parent = name.parent;
  const symbols = [checker.getSymbolAtLocation(name)];
  if (ts.isShorthandPropertyAssignment(parent)) symbols.push(checker.getShorthandAssignmentValueSymbol(parent));
  const isKey = (parent.propertyName ?? parent.name) === name;
  const container = isKey ? parent.parent : undefined;
  const type = container && ts.isObjectLiteralExpression(container) ? checker.getContextualType(container)
    : container && ts.isObjectBindingPattern(container) ? checker.getTypeAtLocation(container) : undefined;
  if (type) symbols.push(type.getNonNullableType().getProperty(name.text));
  return symbols.filter(Boolean).map((each) => (each.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(each) : each));
}

function printReferences(node) {
  for (const symbol of ts.isMemberName(node) ? listSymbols(node) : []) {
    const names = (symbol.declarations ?? []).map((declaration) => declaration.name ?? declaration);
    for (const name of names.includes(node) ? [] : names) {
      console.log(`${formatLocation(node)}\t${formatLocation(name)}\t${name.text ?? symbol.name}`);
    }
    if (names.includes(node)) console.log(`${formatLocation(node)}\tdeclaration:0\t${node.text}`);
  }
  ts.forEachChild(node, printReferences);
}

const print = process.argv.includes("--references") ? printReferences : printCalls;
files.forEach((file) => print(program.getSourceFile(file)));
