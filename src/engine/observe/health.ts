// The health of an object of the output, in words that name it.
import type { Health } from '../../api/status';
import { messageOf } from '../../errors';
import { deepFreeze, isRecord } from '../../json';
import { decoded, type HealthAnswer, type Kind } from '../../kube/kinds';
import { healthOf } from '../../kube/live/health';
import { displayName, type KubeObject } from '../../kube/objects';
import type { Live } from './live';
import type { Observation } from './observation';

export const HEALTHY: Health = Object.freeze({ state: 'healthy', message: '' });
const STATES: readonly unknown[] = ['healthy', 'progressing', 'failed'];

export function isHealthy(observation: Observation): boolean {
  return observation.is === 'applied' && observation.health.state === 'healthy';
}

/** The first that has failed, or else the first that is in the way. */
export function worstOf<T>(all: readonly T[], healthOfOne: (each: T) => Health): T | undefined {
  const rank = (each: T): number => STATES.indexOf(healthOfOne(each).state);
  return all.reduce((worst, each) => (worst !== undefined && rank(worst) >= rank(each) ? worst : each), all[0]);
}

export function worstHealth(all: readonly Health[]): Health {
  return worstOf(all, (health) => health) ?? HEALTHY;
}

export function healthFrom(of: KubeObject, { state, message }: HealthAnswer): Health {
  if (state === 'healthy') return HEALTHY;
  const object = displayName(of);
  const what = `${object} ${state === 'failed' ? 'has failed' : 'is not healthy'}`;
  return { state, object, message: message ? `${what}: ${message}` : what };
}

export function healthIn(observation: Observation, of: KubeObject): Health {
  if (observation.is === 'applied') return observation.health;
  const message =
    'what' in observation ? `Waiting for ${observation.what}.` : `Nothing reports what ${observation.why}.`;
  return { state: 'progressing', object: displayName(of), message };
}

export function liveHealth(stored: KubeObject, wanted: KubeObject, live: Live): Health {
  const kind = live.kindOf(wanted);
  const served = live.inputOf(wanted).schema?.(stored.apiVersion, stored.kind);
  const { properties } = (typeof served === 'object' ? served : kind?.schema) ?? {};
  const hasStatus = isRecord(properties) && 'status' in properties;
  return healthFrom(
    wanted,
    healthOf(stored, { wanted, hasStatus, custom: kind?.healthy && (() => ask(kind, stored)) }),
  );
}

/** A rule that trips over a status which is not there yet must fail nobody. */
function ask(kind: Kind, stored: KubeObject): HealthAnswer {
  try {
    const answer: unknown = kind.healthy?.(deepFreeze(decoded(kind, stored).object));
    if (typeof answer !== 'object' || answer === null) return { state: answer === true ? 'healthy' : 'progressing' };
    if (STATES.includes((answer as HealthAnswer).state)) return answer as HealthAnswer;
    Promise.resolve(answer).catch(() => undefined);
    return {
      state: 'progressing',
      message: `"healthy" of its kind gave no answer; return true, false or { state, message }`,
    };
  } catch (error) {
    return { state: 'progressing', message: `"healthy" of its kind threw: ${messageOf(error)}` };
  }
}
