const { default: Sequencer } = require('@jest/test-sequencer');

/** These take long for their size, which is all that jest can go by in a new checkout. */
const LONGEST = /\/(package|model|applier|fleet-split|containment)\.test\.ts$/;

/** Starts the longest files first. The quick ones come last, and use the cores while the last slow ones wait. */
module.exports = class extends Sequencer {
  async sort(tests) {
    const rank = ({ path, context }) => (LONGEST.test(path) ? 0 : context.config.displayName.name === 'slow' ? 1 : 2);
    return (await super.sort(tests)).sort((a, b) => rank(a) - rank(b));
  }
};
