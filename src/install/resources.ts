// The sidecar's CPU and memory: the defaults, and what `--requests` and `--limits` change in them.
import { Size } from 'cdk8s';
import { Cpu, type ContainerResources } from 'cdk8s-plus-27';
import { DeriveError } from '../errors';

/** CPU is in millicores, and memory in MiB. */
type Amounts = Partial<Record<'cpu' | 'memory', number>>;

const MIB = 2 ** 20;
const UNITS: Record<keyof Amounts, Record<string, number>> = {
  cpu: { '': 1000, m: 1 },
  memory: { Mi: 1, Gi: 1024, M: 1e6 / MIB, G: 1e9 / MIB },
};

/** Takes the text of each flag, such as `cpu=200m,memory=512Mi`. A default gives way to what was asked for. */
export function resourcesFrom(requestsText?: string, limitsText?: string): ContainerResources {
  const [requests, limits] = [amountsIn('--requests', requestsText), amountsIn('--limits', limitsText)];
  for (const name of ['cpu', 'memory'] as const) {
    if ((requests[name] ?? 0) > (limits[name] ?? Infinity)) {
      throw new DeriveError(`--requests asks for more ${name} than --limits allows; lower one or raise the other`);
    }
  }
  const cpu = requests.cpu ?? Math.min(100, limits.cpu ?? Infinity);
  const memory = requests.memory ?? Math.min(256, limits.memory ?? Infinity);
  return {
    cpu: { request: Cpu.millis(cpu), limit: limits.cpu === undefined ? undefined : Cpu.millis(limits.cpu) },
    memory: { request: Size.mebibytes(memory), limit: Size.mebibytes(limits.memory ?? Math.max(1024, memory)) },
  };
}

function amountsIn(flag: string, text: string | undefined): Amounts {
  const amounts: Amounts = {};
  for (const pair of text?.split(',') ?? []) {
    const [, name, number, unit = ''] = /^(cpu|memory)=(\d*\.?\d+)(m|[MG]i?)?$/.exec(pair.trim()) ?? [];
    const amount = name ? Math.round(Number(number) * Number(UNITS[name as keyof Amounts][unit])) : 0;
    if (!amount) {
      throw new DeriveError(
        `${JSON.stringify(pair)} in ${flag} is not valid; write amounts above 0 as in cpu=200m,memory=512Mi`,
      );
    }
    amounts[name as keyof Amounts] = amount;
  }
  return amounts;
}
