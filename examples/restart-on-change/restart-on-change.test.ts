import { join } from 'node:path';
import { Deployment, Secret } from 'cdk8s-derive';
import { checkDeterministic, derive, Scenario } from 'cdk8s-derive/testing';
import { restartOnChange } from './restart-on-change';

const fixtures = join(__dirname, 'fixtures');
const web = { namespace: 'shop', name: 'web' };
const database = { namespace: 'shop', name: 'database' };

test('commits a carrier with a checksum', async () => {
  expect((await derive(restartOnChange, fixtures)).snapshot).toMatchSnapshot();
});

test("changes the pod template with the Secret's data, and not with its labels", async () => {
  const scenario = new Scenario(restartOnChange).apply(fixtures);
  const checksumAfter = async (patch: object) => {
    await scenario.patch(Secret, database, patch).run();
    return scenario.live(Deployment, web)?.spec?.template.metadata?.annotations?.['example.com/secrets'];
  };
  const first = await checksumAfter({});
  expect(await checksumAfter({ metadata: { labels: { team: 'shop' } } })).toBe(first);
  expect(await checksumAfter({ data: { password: btoa('second-example') } })).not.toBe(first);
});

test('leaves the pods alone while a Secret that they need is gone, and when it comes back the same', async () => {
  const scenario = new Scenario(restartOnChange).apply(fixtures);
  await scenario.run();
  const [before, secret] = [scenario.live(Deployment, web)?.spec, scenario.live(Secret, database)];
  const { outcomes } = await scenario.delete(Secret, database).run();
  expect(outcomes['Deployment/shop/web']?.reason).toBe('SecretMissing');
  expect(scenario.live(Deployment, web)?.spec).toEqual(before);
  await scenario.apply({ apiVersion: 'v1', kind: 'Secret', metadata: database, data: secret?.data }).run();
  expect(scenario.live(Deployment, web)?.spec).toEqual(before);
});

test('keeps its checksum across a restart', () => checkDeterministic(restartOnChange, fixtures));
