import fc from 'fast-check';
import { extractSchema } from '../../src/cluster/openapi';
import { objectProblems } from '../../src/kube/checks/checks';
import { schemaProblems } from '../../src/kube/schema/schema';
import { versionProblems } from '../../src/kube/checks/versions';
import { labelMatcher, parseSelector } from '../../src/kube/selectors';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import * as arbitrary from '../support/arbitraries';
import { describeWith } from '../support/programs';
import { runs } from '../support/property';

describeWith(CONTROL_PLANE, 'the local checks, held against a real API server', () => {
  let cluster;
  const schemas = new Map();

  beforeAll(async () => {
    const crds = ['virtualservices.networking.istio.io'];
    cluster = await ControlPlane.start({ controllers: false, crds, extraCrds: [arbitrary.GADGET_CRD] });
  });
  afterAll(() => cluster?.stop());

  async function schemaOf({ apiVersion, kind }) {
    if (!schemas.has(kind)) {
      const path = `/openapi/v3/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`;
      const fetchSchema = async () =>
        extractSchema((await cluster.request('GET', path)).body, { apiVersion, kind }).schema;
      schemas.set(kind, await eventually(fetchSchema));
    }
    return schemas.get(kind);
  }

  /** Both verdicts on an object: our problems, and the server's refusal of a dry run, if any. */
  async function decisions(object) {
    const schema = await schemaOf(object);
    const ours = [
      ...objectProblems(object),
      ...versionProblems(object),
      ...schemaProblems(object, schema, { unknownFields: 'refuse' }),
    ];
    const path = `${await cluster.pathOf(object, 'default')}?dryRun=All&fieldValidation=Strict`;
    const { status, body } = await cluster.request('POST', path, object);
    return { ours, theirs: status === 201 ? undefined : body.message };
  }

  async function agree(object) {
    const { ours, theirs } = await decisions(object);
    if (ours.length === 0 && theirs) throw new Error(`we pass what the server refuses: ${theirs}`);
    if (ours.length > 0 && !theirs) throw new Error(`we refuse what the server accepts: ${ours.join('\n')}`);
    return !theirs;
  }

  test.each([
    ['Services', arbitrary.service],
    ['ConfigMaps', arbitrary.configMap],
    ['Secrets', arbitrary.secret],
    ['Deployments', arbitrary.deployment],
    ['names of other kinds', arbitrary.namedObject],
    ['VirtualServices', arbitrary.virtualService],
  ])(
    'what our checks pass the server accepts in a dry run, and what they refuse it refuses: %s',
    async (_, objects) => {
      const outcomes = [];
      await fc.assert(
        fc.asyncProperty(objects, async (object) => void outcomes.push(await agree(object))),
        runs(150),
      );
      const accepted = outcomes.filter(Boolean).length / outcomes.length;
      expect(accepted).toBeGreaterThan(0.1);
      expect(accepted).toBeLessThan(0.9);
    },
  );

  test('every schema keyword means to us what it means to the server', async () => {
    const disputed = [];
    for (const gadget of arbitrary.GADGETS) {
      const { ours, theirs } = await decisions(gadget);
      if (ours.length > 0 !== Boolean(theirs)) disputed.push({ spec: gadget.spec, ours, theirs });
    }
    // The server's type check lets a list through wherever there is a format. No reader of the field could use it.
    expect(disputed).toEqual([{ spec: { time: [] }, ours: ['spec.time is a list; set it to a string'] }]);
  });

  test('a node port out of range is refused by us and by a real create', async () => {
    const spec = { type: 'NodePort', ports: [{ port: 80, nodePort: 70000 }] };
    const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'far' }, spec };
    expect(objectProblems(service)).toHaveLength(1);
    await expect(cluster.create(service)).rejects.toThrow('nodePort');
  });

  test('the size limits fall on the same byte', async () => {
    const sized = (kind, fields, metadata = {}) => ({
      apiVersion: 'v1',
      kind,
      metadata: { name: 'a', ...metadata },
      ...fields,
    });
    for (const extra of [0, 1]) {
      const objects = [
        sized('ConfigMap', { data: { a: 'é'.repeat(2 ** 19 - 1) + 'x'.repeat(extra) }, binaryData: { b: 'eHg=' } }),
        sized('Secret', { data: { a: Buffer.alloc(2 ** 20 + extra).toString('base64') } }),
        sized('ConfigMap', {}, { annotations: { ab: 'é'.repeat(2 ** 17 - 1) + 'x'.repeat(extra) } }),
      ];
      for (const object of objects) expect(await agree(object)).toBe(extra === 0);
    }
  });

  test("the server's own objects pass", async () => {
    const kinds = [
      ['v1', 'Namespace'],
      ['v1', 'Service'],
      ['rbac.authorization.k8s.io/v1', 'ClusterRole'],
      ['rbac.authorization.k8s.io/v1', 'RoleBinding'],
      ['flowcontrol.apiserver.k8s.io/v1', 'FlowSchema'],
      ['apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
    ];
    for (const [apiVersion, kind] of kinds) {
      const [objects, schema] = [await cluster.list({ apiVersion, kind }), await schemaOf({ apiVersion, kind })];
      expect(objects).not.toEqual([]);
      expect(objects.flatMap(objectProblems)).toEqual([]);
      expect(objects.flatMap((object) => schemaProblems(object, schema, { unknownFields: 'refuse' }))).toEqual([]);
    }
  });

  describe('label selectors match what the server matches', () => {
    const values = [undefined, '', 'x', 'in'];
    const labelled = values.flatMap((a, i) =>
      values.map((b, j) => ({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: `c${i}${j}`, labels: JSON.parse(JSON.stringify({ constructor: a, 'example.com/b': b })) },
      })),
    );
    beforeAll(() => cluster.apply(labelled));

    async function theirs(text) {
      const path = `/api/v1/namespaces/default/configmaps?labelSelector=${encodeURIComponent(text)}`;
      const { status, body } = await cluster.request('GET', path);
      return status === 400 ? 'refused' : body.items.map((item) => item.metadata.name);
    }

    function ours(selector) {
      try {
        const matches = labelMatcher(selector());
        return labelled.filter((each) => matches(each.metadata.labels)).map((each) => each.metadata.name);
      } catch (error) {
        if (error.name !== 'DeriveError') throw error;
        return 'refused';
      }
    }

    test('written as text', () =>
      fc.assert(
        fc.asyncProperty(arbitrary.selectorText, async (text) => {
          expect(ours(() => parseSelector(text))).toEqual(await theirs(text));
        }),
        runs(300),
      ));

    test('written as an object', () =>
      fc.assert(
        fc.asyncProperty(arbitrary.selector, async (selector) => {
          const terms = [
            ...Object.entries(selector.matchLabels).map(([key, value]) => `${key}=${value}`),
            ...selector.matchExpressions.map(({ key, operator, values }) =>
              values ? `${key} ${operator.toLowerCase()} (${values})` : operator === 'Exists' ? key : `!${key}`,
            ),
          ];
          expect(ours(() => selector)).toEqual(await theirs(terms.join()));
        }),
        runs(150),
      ));
  });
});
