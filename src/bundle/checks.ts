// Refuses code that would work on this machine and not in the pod. What runs as the config loads is left to loading.ts.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import type { ESTree } from 'rolldown/utils' with { 'resolution-mode': 'import' };
import { DeriveError } from '../errors';
import { filesIn, isOwn, isWithin, packageOf, placeIn, shown, USE_IMAGE } from './files';
import type { Module } from './imports';

/** The functions and classes, of Node, cdk8s and cdk8s-plus, that take the path of what they read. */
const READERS = ['readFile', 'readFileSync', 'readdir', 'readdirSync', 'Include', 'addFile', 'addDirectory'];

/** `expected` are the files that the pod has. */
export async function checkCode(modules: readonly Module[], expected: readonly string[]): Promise<void> {
  const { parseSync, Visitor } = await import('rolldown/utils');
  for (const { file, imports, isProgram } of modules) {
    const usesCdk8s = imports.has('cdk8s');
    if (isProgram || !/\.[cm]?[jt]sx?$/.test(file) || !(isOwn(file) || usesCdk8s)) continue;
    const source = readFileSync(file, 'utf8');
    const refuse = ({ start }: ESTree.Span, problem: string): never => {
      throw new DeriveError(`${placeIn(file, source, start)} ${problem}`);
    };
    const checkClass = (node: ESTree.Node | null): void => {
      if (node && usesCdk8s && nameOf(node) === 'Helm')
        refuse(node, `renders a chart, and the stock image has no helm; ${USE_IMAGE}`);
    };
    const checkImport = (name: ESTree.Argument | undefined): void => {
      if (name && isOwn(file) && name.type !== 'Literal')
        refuse(name, `computes the name of an import; use a fixed name, or ${USE_IMAGE}`);
    };
    const checkCall = (call: ESTree.CallExpression | ESTree.NewExpression): void => {
      if (call.type === 'NewExpression') checkClass(call.callee);
      if (call.callee.type === 'Identifier' && call.callee.name === 'require') checkImport(call.arguments[0]);
      if (!isOwn(file) || !READERS.includes(nameOf(call.callee))) return;
      const path = pathIn(call.arguments[call.type === 'NewExpression' ? 2 : 0], file);
      if (path === undefined || !existsSync(path) || expected.some((each) => isWithin(path, each))) return;
      refuse(
        call,
        `reads ${shown(path)}, which the pod would lack; unless it is secret, pass --include ${shown(path)}`,
      );
    };
    new Visitor({
      CallExpression: checkCall,
      NewExpression: checkCall,
      ClassDeclaration: ({ superClass }) => checkClass(superClass),
      ImportSpecifier: ({ imported, local }) => checkClass(nameOf(imported) === local.name ? null : imported),
      ImportExpression: ({ source: name }) => checkImport(name),
    }).visit(parseSync(file, source).program);

    const absolute = [...imports.keys()].find((name) => isAbsolute(name));
    if (absolute) throw new DeriveError(`${shown(file)} imports ${absolute}, which the pod lacks; use a relative path`);
  }
}

export function checkForNativeModules(modules: readonly Module[]): void {
  const others = modules.filter(({ isProgram }) => !isProgram).map(({ file }) => file);
  const packaged = [...new Set(others.flatMap((file) => packageOf(file) ?? []))].flatMap(filesIn);
  const native = [...others, ...packaged].find((file) => file.endsWith('.node'));
  if (native)
    throw new DeriveError(`${shown(native)} belongs to a native module, which cannot be bundled; ${USE_IMAGE}`);
}

/** `b` of both `b` and `a.b`. */
function nameOf(node: ESTree.Node): string {
  if (node.type === 'MemberExpression') return nameOf(node.property);
  return node.type === 'Identifier' ? node.name : '';
}

/** The path that an argument spells out, unless it is a fixed place such as that of a mounted token. */
function pathIn(argument: ESTree.Node | undefined, file: string): string | undefined {
  const textOf = (node: ESTree.Node | undefined): string | undefined => {
    if (node === undefined) return undefined;
    if (node.type === 'Literal') return isAbsolute(String(node.value)) ? undefined : String(node.value);
    if (['__dirname', 'dirname'].includes(nameOf(node))) return dirname(file);
    if (node.type === 'TemplateLiteral') {
      const [start, rest] = node.quasis.map(({ value }) => value.cooked);
      const folder = node.expressions.length === 1 && start === '' ? textOf(node.expressions[0]) : undefined;
      return folder && folder + rest;
    }
    if (node.type === 'NewExpression' && nameOf(node.callee) === 'URL') {
      const [path, base] = node.arguments;
      const text = base?.type === 'MemberExpression' && base.object.type === 'MetaProperty' ? textOf(path) : undefined;
      return text && join(dirname(file), text);
    }
    if (node.type === 'ObjectExpression')
      return textOf(
        node.properties.flatMap((each) => ('key' in each && nameOf(each.key) === 'url' ? each.value : []))[0],
      );
    if (node.type !== 'CallExpression' || !['join', 'resolve'].includes(nameOf(node.callee))) return undefined;
    const parts = node.arguments.map(textOf);
    return parts.every((part) => part !== undefined) ? join(...parts) : undefined;
  };
  const text = textOf(argument);
  return text === undefined ? undefined : resolve(text);
}
