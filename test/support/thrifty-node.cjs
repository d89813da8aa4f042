// Preloaded into every Node process of a test run.
const [, entry = '', command] = process.argv;
const isShortCommand = /\/(cli\/(main|worker)\.js|cdk8s-derive)$/.test(entry) && command !== 'watch';

// A change of V8's flags makes Node compile its own modules anew, which is more than a short command would gain.
if (!isShortCommand) require('../../scripts/optimize-late.cjs');
