import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';

const image = 'postgres:17';

/** Postgres takes its password only when the volume is empty, so each start sets it again. */
const SET_PASSWORD = `until pg_isready -h 127.0.0.1; do sleep 1; done
echo "ALTER USER postgres PASSWORD :'new'" | psql -U postgres -v ON_ERROR_STOP=1 -v new="$POSTGRES_PASSWORD"`;

const passwordOf = (name: string): k8s.EnvVarSource => ({ secretKeyRef: { name, key: 'password' } });

export function volume(scope: Construct, name: string, gigabytes: number): Construct {
  const requests = { storage: k8s.Quantity.fromString(`${gigabytes}Gi`) };
  return new k8s.KubePersistentVolumeClaim(scope, 'volume', {
    metadata: { name },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests } },
  });
}

/** Serves the volume of its name, with the password in the Secret of its name. A new `passwordVersion` restarts it. */
export function server(scope: Construct, name: string, passwordVersion: number): void {
  const labels = { 'example.com/database': name };
  const annotations = { 'example.com/password-version': `${passwordVersion}` };
  const container: k8s.Container = {
    name: 'postgres',
    image,
    env: [{ name: 'POSTGRES_PASSWORD', valueFrom: passwordOf(name) }],
    lifecycle: { postStart: { exec: { command: ['sh', '-c', SET_PASSWORD] } } },
    readinessProbe: { exec: { command: ['pg_isready', '-h', '127.0.0.1'] } },
    volumeMounts: [{ name: 'data', mountPath: '/var/lib/postgresql/data', subPath: 'data' }],
  };
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
  new k8s.KubeService(scope, 'service', { metadata: { name }, spec: { selector: labels, ports: [{ port: 5432 }] } });
  new k8s.KubeStatefulSet(scope, 'server', {
    metadata: { name },
    spec: {
      serviceName: name,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { containers: [container], volumes } },
    },
  });
}

/** A Job that dumps the server `host` into the volume of the Job's name. */
export function dump(scope: Construct, name: string, host: string): Construct {
  const container: k8s.Container = {
    name: 'dump',
    image,
    command: ['sh', '-c', `pg_dumpall -h ${host} -U postgres -f /backup/dump.sql && sync`],
    env: [{ name: 'PGPASSWORD', valueFrom: passwordOf(host) }],
    volumeMounts: [{ name: 'backup', mountPath: '/backup' }],
  };
  const volumes = [{ name: 'backup', persistentVolumeClaim: { claimName: name } }];
  return new k8s.KubeJob(scope, 'dump', {
    metadata: { name },
    spec: { template: { spec: { restartPolicy: 'Never', containers: [container], volumes } } },
  });
}
