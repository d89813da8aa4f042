// A World with an applier that prunes, the Sealed Secrets controller and the garbage collector, each moved by hand.
import { createDecipheriv, createPrivateKey, privateDecrypt, type KeyObject } from 'node:crypto';
import { join } from 'node:path';
import { idKey, idOf, refKey } from '../../src/kube/objects';
import { decryptFile } from '../../src/output/encryption';
import { generatedFiles } from '../../src/output/generated-files';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { CertificateSealer } from '../../src/secrets/sealer';
import { World } from '../engine/world';
import { makeAuthority } from '../support/certificates';
import { tempDir } from '../support/temp';

const ANNOTATION = 'sealedsecrets.bitnami.com/';
const [identity, applier] = [generateAgeKey(), generateAgeKey()];

export async function sealingKey() {
  const { certificate, key } = await makeAuthority({ algorithm: 'RSA' });
  const dir = tempDir({ certificate, key });
  return { key: createPrivateKey(key), certificateFile: join(dir, 'certificate'), keyFile: join(dir, 'key') };
}

export class SealedWorld extends World {
  /** The private key of the controller. */
  key: KeyObject;
  /** The keys of the objects that have been deleted. */
  readonly deleted: string[] = [];
  private readonly tracked = new Set<string>();
  private uids = 0;

  /** Restarts the sidecar, with or without a certificate. By default the applier is a recipient. */
  async sealingFor(certificateFile?: string, settings = {}, ageRecipients?: string[]) {
    const sealer = certificateFile && new CertificateSealer(certificateFile);
    const encryption = await loadEncryption({
      env: { SOPS_AGE_KEY: (await identity).identity },
      ageRecipients: ageRecipients ?? [(await applier).recipient],
      sealerFor: () => sealer,
    });
    return this.restart(this.generators, { encryption, settings: { sealedSecrets: !!sealer, ...settings } });
  }

  live(kind: string, name = 'a') {
    return [...this.objects.values()].find((each) => each.kind === kind && each.metadata.name === name);
  }

  /** Prunes as Flux does, or with `sparesOwned` as Argo CD does. */
  async sync({ sparesOwned = false } = {}) {
    const wanted = new Set<string>();
    for (const file of generatedFiles(this.files).filter(({ path }) => path.endsWith('.yaml'))) {
      const object = file.sealed?.manifest ?? (await decryptFile(file, this.options.encryption)).secret;
      wanted.add(this.save(object));
    }
    for (const key of this.tracked) {
      const { annotations = {}, ownerReferences } = this.objects.get(key)?.metadata ?? {};
      const isKept = annotations['kustomize.toolkit.fluxcd.io/prune'] || (sparesOwned && ownerReferences);
      if (!wanted.has(key) && !isKept) this.remove(key);
    }
    for (const key of wanted) this.tracked.add(key);
    return this;
  }

  unseal() {
    for (const sealed of [...this.objects.values()].filter(({ kind }) => kind === 'SealedSecret')) {
      const condition = { type: 'Synced', status: 'True', message: '' };
      try {
        this.tracked.delete(this.save(this.secretOf(sealed)));
      } catch (error) {
        Object.assign(condition, { status: 'False', message: error.message });
      }
      this.put({ ...sealed, status: { observedGeneration: sealed.metadata.generation, conditions: [condition] } });
    }
    return this;
  }

  /** Lets all three work until git stays the same, and returns the last round. */
  async settle(options = {}) {
    for (let turns = 0; turns < 10; turns++) {
      const round = await this.round();
      (await this.sync(options)).unseal();
      if (round.changes.length === 0) return round;
    }
    throw new Error('it does not settle');
  }

  remove(key: string) {
    const object = this.objects.get(key);
    if (!object) return;
    this.delete(object).deleted.push(key);
    for (const [each, { metadata }] of this.objects) {
      if (metadata.ownerReferences?.some(({ uid }) => uid === object.metadata.uid)) this.remove(each);
    }
  }

  private save(object): string {
    const key = idKey(idOf(object));
    const { uid = `live-${++this.uids}`, generation = 0 } = this.objects.get(key)?.metadata ?? {};
    this.put({ ...object, metadata: { ...object.metadata, uid, generation: generation + 1 } });
    return key;
  }

  private secretOf({ apiVersion, kind, metadata: { name, namespace, uid }, spec: { encryptedData, template } }) {
    const open = (text: string): string => {
      const bytes = Buffer.from(text, 'base64');
      const end = 2 + bytes.readUInt16BE();
      const oaepLabel = Buffer.from(refKey({ name, namespace }));
      const key = privateDecrypt({ key: this.key, oaepHash: 'sha256', oaepLabel }, bytes.subarray(2, end));
      const decipher = createDecipheriv('aes-256-gcm', key, Buffer.alloc(12)).setAuthTag(bytes.subarray(-16));
      return Buffer.concat([decipher.update(bytes.subarray(end, -16)), decipher.final()]).toString('base64');
    };
    const data = Object.fromEntries(Object.entries(encryptedData).map(([key, text]) => [key, open(text)]));
    const existing = this.live('Secret', name);
    if (existing && !existing.metadata.annotations?.[`${ANNOTATION}managed`]) throw new Error('it is not managed');
    const isOwned = !template.metadata.annotations[`${ANNOTATION}skip-set-owner-references`];
    const ownerReferences = isOwned ? [{ apiVersion, kind, name, uid, controller: true }] : undefined;
    return { ...template, apiVersion: 'v1', kind: 'Secret', metadata: { ...template.metadata, ownerReferences }, data };
  }
}
