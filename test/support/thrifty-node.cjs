// Preloaded into every Node process of a test run.
const [, entry = '', command] = process.argv;
const role = /\/(cli\/(main|worker)\.js|cdk8s-derive|callee\.cjs)$/.test(entry) ? entry.split('/').at(-1) : undefined;
const isBusy = role === undefined || role === 'callee.cjs' || (role === 'worker.js' && command === 'watch');

// A change of V8's flags makes Node compile its own modules anew, which is more than a short command would gain.
if (isBusy) require('../../scripts/optimize-late.cjs');

const { TEST_MODULE_CACHE } = process.env;
if (role && TEST_MODULE_CACHE) require('./module-cache.cjs')(`${TEST_MODULE_CACHE}/${role}`);
