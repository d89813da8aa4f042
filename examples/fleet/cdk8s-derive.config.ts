import { defineConfig } from 'cdk8s-derive';
import { fleet } from './fleet';

export default defineConfig({
  generators: [fleet],
  // "manifests --target eu" prints the account for such a kubeconfig. With --from, neither file is needed.
  targetClusters: { eu: { kubeconfig: 'eu.kubeconfig' }, us: { kubeconfig: 'us.kubeconfig' } },
});
