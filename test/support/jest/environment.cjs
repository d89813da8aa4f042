const vm = require('node:vm');
const { TestEnvironment } = require('jest-environment-node');

/** Node's, with an ordinary global object. In jest's own, each use of `Object`, `Map` or `JSON` is a call into C++. */
module.exports = class extends TestEnvironment {
  constructor(...args) {
    const { createContext } = vm;
    vm.createContext = () => createContext(vm.constants.DONT_CONTEXTIFY);
    try {
      super(...args);
    } finally {
      vm.createContext = createContext;
    }
  }
};
