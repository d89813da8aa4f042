// Lets the program start from what its earlier starts have resolved and compiled, which saves a fifth of a start.
// It covers only the checkout's own lib/ and node_modules, which do not change during a run.
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const Module = require('node:module');
const { join } = require('node:path');
const { setTimeout } = require('node:timers');
const { cachedDataVersionTag, deserialize, serialize } = require('node:v8');
const { Script } = require('node:vm');

const COVERED = ['lib', 'node_modules'].map((folder) => join(__dirname, '../..', folder, '/'));
const isCovered = (filename) => COVERED.some((folder) => filename?.startsWith(folder));
/** Only what Node compiles itself can be a program or call `import()`. In braces, that is a type in a comment. */
const NEEDS_NODE = /^#!|(?<!\{)\bimport\((?![).])/;

module.exports = function useModuleCache(prefix) {
  // Bytecode is valid only under the same flags.
  const file = `${prefix}.${cachedDataVersionTag()}`;
  const { paths, bytecode } = existsSync(file) ? deserialize(readFileSync(file)) : { paths: {}, bytecode: {} };
  const fresh = [];
  Object.assign(Module._pathCache, paths);

  const compile = Module.prototype._compile;
  Module.prototype._compile = function (code, filename, format) {
    const cachedData = bytecode[filename];
    if (!cachedData && (format === 'module' || !isCovered(filename) || NEEDS_NODE.test(code)))
      return compile.apply(this, arguments);
    const script = new Script(Module.wrap(code), { filename, cachedData });
    if (!cachedData) fresh.push([filename, script]);
    this.body = script.runInThisContext();
    return compile.call(this, 'module.body.apply(this, arguments)', filename, 'commonjs');
  };

  // By then the functions that a start calls have been compiled too. A sidecar is often killed before it can exit.
  setTimeout(save, 2000).unref();
  process.once('exit', save);
  function save() {
    if (fresh.length === 0) return;
    for (const [filename, script] of fresh.splice(0)) bytecode[filename] = script.createCachedData();
    // A key is what was asked for, and then the folders to look in.
    for (const [key, path] of Object.entries(Module._pathCache)) if (isCovered(key.split('\0')[1])) paths[key] = path;
    writeFileSync(`${file}.${process.pid}`, serialize({ paths, bytecode }));
    renameSync(`${file}.${process.pid}`, file);
  }
};
