import { execFileSync } from 'node:child_process';
import { commitMessage } from '../../src/report/commit-message';

test("a tenant's text makes no trailer, mention, link or directive", () => {
  const hostile = 'x\n\nSigned-off-by: @admin fixes #1 [skip ci] https://example.com <b>';
  const [object, source] = [`Role/shop/${hostile}`, `Widget/shop/${hostile}`];
  const provenance = { generator: 'network-egress', source, part: hostile };
  const message = commitMessage([{ action: 'added', object, path: object, provenance }]);
  expect(message).not.toMatch(/[@#[<]|:\/\//);
  expect(execFileSync('git', ['interpret-trailers', '--parse'], { input: message, encoding: 'utf8' })).toBe('');
});
