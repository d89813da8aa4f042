// The version and the APIs of a cluster, as `helm install` shows them to a chart.
import type { Capabilities, CapabilitySource } from '../helm/capabilities';
import { sameJson } from '../json';
import type { ClusterClient } from './client';

interface Group {
  readonly metadata?: { readonly name?: string };
  readonly versions?: readonly {
    readonly version: string;
    readonly freshness?: string;
    readonly resources?: readonly (Resource & { readonly subresources?: readonly Resource[] })[];
  }[];
}

interface Resource {
  readonly responseKind?: { readonly kind?: string };
}

/** The whole of discovery in one answer, since Kubernetes 1.30. */
const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';

export class ClusterCapabilities implements CapabilitySource {
  current?: Capabilities;
  private reading?: Promise<void>;

  constructor(
    private readonly client: ClusterClient,
    private readonly onChange: () => void,
  ) {}

  read(): Promise<void> {
    return (this.reading ??= this.update().finally(() => (this.reading = undefined)));
  }

  /** Costs nothing unless a chart has asked. What was read stays while the cluster does not answer. */
  async refresh(): Promise<void> {
    if (this.current) await this.read().catch(() => undefined);
  }

  private async update(): Promise<void> {
    const fresh = await readCapabilities(this.client, this.current);
    if (sameJson(fresh, this.current)) return;
    this.current = fresh;
    this.onChange();
  }
}

/** An aggregated API that is down keeps the kinds that it had `before`, so that no chart drops an object over that. */
async function readCapabilities(client: ClusterClient, before?: Capabilities): Promise<Capabilities> {
  const { discovery, transport } = client;
  const groupsAt = async (path: string): Promise<Group[]> => {
    const list = await transport.json<{ items?: Group[] } | null>({ method: 'GET', path, accept: AGGREGATED });
    if (!Array.isArray(list?.items)) throw transport.unexpected(path);
    return list.items;
  };
  await discovery.expectReady('which APIs it serves');
  const [info, ...groups] = await Promise.all([
    discovery.document<{ gitVersion?: string } | null>('/version'),
    groupsAt('/api'),
    groupsAt('/apis'),
  ]);
  if (!info?.gitVersion) throw transport.unexpected('/version');
  const apis = groups.flat().flatMap(({ metadata, versions = [] }) =>
    versions.flatMap(({ version, freshness, resources = [] }) => {
      const apiVersion = metadata?.name ? `${metadata.name}/${version}` : version;
      const kinds = resources
        .flatMap((each) => [each, ...(each.subresources ?? [])])
        .flatMap(({ responseKind }) => (responseKind?.kind ? `${apiVersion}/${responseKind.kind}` : []));
      const earlier = freshness === 'Stale' ? before?.apis.filter((api) => api.startsWith(`${apiVersion}/`)) : [];
      return [apiVersion, ...kinds, ...(earlier ?? [])];
    }),
  );
  return { version: info.gitVersion, apis: [...new Set(apis)].sort(), isComplete: true };
}
