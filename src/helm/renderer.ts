// cdk8s's constructors are synchronous, and Helm takes its time. So a constructor that finds no rendering starts one and
// throws, and the hook is called again once that is there.
import { hash } from 'node:crypto';
import type { Capabilities } from './capabilities';
import { keyOf, outputOf, recall, render, renderNow, type Command, type Printed } from './program';

/** The context key under which an App has its renderer. */
export const RENDERER = 'cdk8s-derive/renderer';

/** Each interruption repeats the work before it. */
const MAX_INTERRUPTIONS = 100;
/** In YAML, the value of a key or of an item, unless a template would take it for false or it is `true`. */
const SCALAR = /(?<=: |^ *- (?!.*: ))(?!(?:true|false|null|0|""|''|\[\]|\{\})$).+/gm;

export interface RendererProps {
  readonly timeoutMs: number;
  /** Another number gets renderings of its own, which show whether a chart makes up values. */
  readonly take: number;
  /** What a constructor throws meanwhile. */
  readonly interruption: Error;
  /** A promise if they have yet to be read. They are asked for again when it has resolved. */
  readonly capabilitiesOf: (cluster: string | undefined) => Capabilities | Promise<unknown>;
}

/** For one answer of a hook, however many calls that takes. */
export class Renderer {
  private awaited: Promise<unknown>[] = [];
  /** By the path of the construct. */
  private readonly started = new Map<string, { readonly key: string; printed?: Printed }>();
  private readonly texts = new Map<string, string>();

  constructor(private readonly props: RendererProps) {}

  /** Equal for renderings whose values and output have the same keys, and differ only in names and numbers. */
  get shape(): string {
    return hash('sha256', [...this.texts.values()].join().replace(SCALAR, ''));
  }

  /** What an interrupted call returns or throws does not count, since the hook may have caught the interruption. */
  async answer<T>(call: () => Promise<T>, forget: () => void): Promise<T> {
    for (;;) {
      try {
        const answer = await call();
        if (this.awaited.length === 0) return answer;
      } catch (error) {
        if (this.awaited.length === 0) throw error;
      }
      await Promise.all(this.awaited.splice(0));
      forget();
    }
  }

  capabilitiesOf(cluster: string | undefined): Capabilities {
    const capabilities = this.props.capabilitiesOf(cluster);
    if ('apis' in capabilities) return capabilities;
    throw this.interruption(capabilities);
  }

  /** `path` is that of the construct. */
  output(path: string, command: Command): string {
    const { take, timeoutMs } = this.props;
    const { started } = this;
    const [key, last] = [keyOf(command, take), started.get(path)];
    const printed = (last?.key === key ? last.printed : undefined) ?? recall(key);
    if (printed === undefined && !last && started.size < MAX_INTERRUPTIONS) {
      const entry: { key: string; printed?: Printed } = { key };
      started.set(path, entry);
      throw this.interruption(render(key, command, timeoutMs).then((result) => (entry.printed = result)));
    }
    // A hook whose values differ from call to call would never find its rendering.
    const output = outputOf(printed ?? renderNow(key, command, timeoutMs));
    this.texts.set(path, `${command.values}${output}`);
    return output;
  }

  private interruption(until: Promise<unknown>): Error {
    // It is awaited only once the hook has ended.
    until.catch(() => undefined);
    this.awaited.push(until);
    return this.props.interruption;
  }
}
