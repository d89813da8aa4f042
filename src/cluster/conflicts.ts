import { hasStatus } from './errors';

const MAX_RETRIES = 5;

/**
 * Repeats a conditional write while its object turns out to have changed or gone, a few times at most. A retry must
 * read the object anew.
 */
export async function retryOnConflict<T>(attempt: (isRetry: boolean) => Promise<T>): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await attempt(retries > 0);
    } catch (error) {
      if (!hasStatus(error, 404, 409) || retries === MAX_RETRIES) throw error;
    }
  }
}
