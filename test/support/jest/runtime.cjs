const { Script } = require('node:vm');
const { default: Runtime } = require('jest-runtime');

const modules = new Map();
/** That of the test file which this worker is running. */
let current;

/**
 * Compiles a module once for each worker, and still runs it anew for each test file. Jest's own compiles it for each
 * file, and Node frees neither those scripts nor the sandbox to which their `import()` refers.
 */
module.exports = class extends Runtime {
  createScriptFromCode(code, filename) {
    return scriptFor(this, code, filename);
  }
};

function scriptFor(runtime, code, filename) {
  current = runtime;
  if (modules.get(filename)?.code !== code) {
    const importModuleDynamically = async (specifier) =>
      current.linkAndEvaluateModule(
        await current.resolveModule(specifier, filename, current._environment.getVmContext()),
      );
    const script = new Script(current.wrapCodeInModuleWrapper(code), { filename, importModuleDynamically });
    modules.set(filename, { code, script });
  }
  return modules.get(filename).script;
}
