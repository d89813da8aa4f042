// Neither applier sends a change of owners alone, and a reference to a version that is not served collects nothing.
import { ConfigMap, defineKind } from '../../src/index';
import { Scenario } from '../../src/testing';
import { inShop } from './listed-objects';
import { Widget, widget, widgets } from './world';

test.each(['argo-cd', 'flux'] as const)(
  "with %s, a source's new version arrives in the owner reference",
  async (applier) => {
    const apiVersion = 'example.com/v1alpha1';
    const scenario = new Scenario(widgets({ for: defineKind({ ...Widget, apiVersion }) }), { applier });
    const live = () => scenario.live(ConfigMap, inShop('a')).metadata;
    await scenario.apply({ ...widget('a'), apiVersion }).run();
    const { uid, ownerReferences } = live();
    expect(ownerReferences).toMatchObject([{ apiVersion }]);

    await scenario.restart(widgets()).apply(widget('a')).run();
    expect(live()).toMatchObject({ uid, ownerReferences: [{ apiVersion: Widget.apiVersion, uid: 'uid-a' }] });
    expect((await scenario.restart().run()).changes).toEqual([]);
  },
);
