import { defineCrd, defineGenerator, Manifest, type ObjectOf } from 'cdk8s-derive';
import { z } from 'zod';
import { App } from './app';

export const Team = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'Team',
  spec: z.object({ portal: z.string().describe("The image of the team's portal.") }),
});

/** Gives each team a portal. The Team is ready once that App is. */
export const team = defineGenerator({
  name: 'team',
  for: Team,
  creates: [App],

  synth(scope, { metadata: { name }, spec }) {
    new Manifest<ObjectOf<typeof App>>(scope, 'portal', {
      apiVersion: App.apiVersion,
      kind: App.kind,
      metadata: { name: `${name}-portal` },
      spec: { image: spec.portal },
    });
  },
});
