import { defineChart, defineConfig } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';
import { NetworkEgress, NetworkRouter } from '../../imports/netbird.io';
import { VirtualService } from '../../imports/networking.istio.io';
import { Strategy } from '../../imports/servicemesh.kubesphere.io';
import { addRoutes } from './routes';

export const routes = defineChart({
  name: 'routes',
  reads: [NetworkEgress, NetworkRouter, Strategy],
  creates: [k8s.KubeService, VirtualService],
  synth: addRoutes,
});

export default defineConfig({ generators: [routes] });
