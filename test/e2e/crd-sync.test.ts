// Argo CD compares a CRD with what the API server has stored, so the two must have the same schema.
import { z } from 'zod';
import { defineCrd } from '../../src/index';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { describeWith } from '../support/programs';

describeWith(CONTROL_PLANE, 'a CRD from defineCrd', () => {
  let cluster: ControlPlane;
  beforeAll(async () => void (cluster = await ControlPlane.start({ controllers: false, crds: false })));
  afterAll(() => cluster?.stop());

  test.each([
    ['Empty', z.object({})],
    ['Nested', z.object({ a: z.object({}), b: z.array(z.strictObject({})), c: z.looseObject({}) })],
    ['Blank', z.object({ a: z.string().meta({ description: '', 'x-kubernetes-validations': [] }) })],
    [
      'Falsy',
      z.object({ a: z.boolean().default(false), b: z.string().default(''), c: z.array(z.int().min(0)).default([]) }),
    ],
  ])('is stored as it is written: %s', async (kind, spec) => {
    const crd = JSON.parse(JSON.stringify(defineCrd({ apiVersion: 'sync.example.com/v1', kind, spec }).crd));
    const [stored] = await cluster.apply([crd]);
    expect(stored.spec.versions).toEqual(crd.spec.versions);
  });
});
