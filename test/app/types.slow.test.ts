import { typeCheck } from '../support/shell';
import { tempDir } from '../support/temp';

test('objects have the types of their classes', () => {
  const code = `
    import { defineAggregate, defineCrd, defineGenerator, DeriveSidecar, LiveCluster, Manifest, type ObjectOf } from 'cdk8s-derive';
    import * as plus from 'cdk8s-plus-34';
    import { z } from 'zod';
    const Queue = defineCrd({ apiVersion: 'a.b/v1', kind: 'Queue', spec: z.object({ size: z.int().default(1) }), status: z.object({ url: z.string() }) });
    export const size = (queue: ObjectOf<typeof Queue>): number => queue.spec.size;
    const App = defineCrd({ apiVersion: 'a.b/v1', kind: 'App', spec: z.object({ image: z.string(), size: z.int().default(1) }) });
    type App = ObjectOf<typeof App>;
    export function write(scope: plus.Deployment, app: App) {
      const head = { apiVersion: App.apiVersion, kind: App.kind, metadata: { name: 'a' } };
      new Manifest<App>(scope, 'without defaults', { ...head, spec: { image: 'a' } });
      new Manifest<App>(scope, 'as read', app);
      new Manifest<ObjectOf<typeof Queue>>(scope, 'without a spec', head);
      // @ts-expect-error The image has no default.
      new Manifest<App>(scope, 'a', { ...head, spec: { size: 2 } });
      // @ts-expect-error The spec has no such field.
      new Manifest<App>(scope, 'a', { ...head, spec: { image: 'a', sise: 2 } });
      return new Manifest(scope, 'inferred', { ...head, data: { a: 1 } }).toJson().data.a.toFixed();
    }
    export async function read(cluster: LiveCluster, pod: plus.Deployment) {
      const ready: number | undefined = (await cluster.get(plus.Deployment, { name: 'a' }))?.status?.readyReplicas;
      const port: string | number | undefined = (await cluster.list(plus.k8s.KubeService))[0]?.spec?.ports?.[0]?.targetPort;
      // @ts-expect-error A Service has no replicas.
      (await cluster.list(plus.k8s.KubeService))[0]?.spec?.replicas;
      const container: plus.Container = new DeriveSidecar(pod, 'a', { pod, image: 'a', config: {} }).container;
      return [ready, port, container];
    }
    defineGenerator({ name: 'a', for: plus.k8s.KubeDeployment, parts: () => ['a'], synth: (_scope, { spec }, _cluster, part) => void [spec?.replicas?.toFixed(), part.length] });
    defineAggregate({ name: 'b', for: [plus.Service], share: ({ spec }) => spec?.clusterIP, synth: (_scope, shares) => void shares[0]?.value?.length });
    // @ts-expect-error The status has no such field.
    defineGenerator({ name: 'c', for: Queue, synth() {}, status: () => ({ url: 1 }) });
  `;
  return expect(typeCheck([tempDir({ 'types.ts': code })])).resolves.toBe('');
});

test('a slip in a generator gives one error, at its field, for a kind and for a class', async () => {
  const code = `
    import { defineGenerator, Deployment, type GeneratorProps, type KubeObject } from 'cdk8s-derive';
    import { k8s } from 'cdk8s-plus-34';
    defineGenerator({ name: 'a', for: Deployment, create: [], synth: (_, { spec }) => void spec });
    defineGenerator({ name: 'a', for: k8s.KubeService, create: [], synth: (_, { spec }) => void spec });
    defineGenerator<Deployment, string>({ name: 'a', for: Deployment, parts: () => ['a'], synth() {} });
    export const wrapped = <S extends KubeObject>(props: GeneratorProps<S>) => defineGenerator(props);
  `;
  const output = await typeCheck([tempDir({ 'types.ts': code })]).catch(({ message }) => message);
  const hint = expect.stringContaining("Did you mean to write 'creates'?");
  expect(output.match(/error TS.*/g)).toEqual([hint, hint]);
});
