const { default: Sequencer } = require('@jest/test-sequencer');

/** Longest first. In a new checkout, jest can only go by the size of a file. */
const RANKS = [
  /\/(package|model|sidecar|applier|fleet-split|containment)\.test\.ts$/,
  /\/test\/e2e\//,
  /\/test\/(git|cli)\/|\.slow\./,
  /./,
];

/** Starts the longest files first. The quick ones come last, and use the cores while the last slow ones wait. */
module.exports = class extends Sequencer {
  async sort(tests) {
    const rank = ({ path }) => RANKS.findIndex((pattern) => pattern.test(path));
    return (await super.sort(tests)).sort((a, b) => rank(a) - rank(b));
  }
};
