import type { Model } from '../identity/model.js';
import { blockOf } from '../support/setting-fields.js';
import type { TargetKind } from './common/kind.js';
import * as list from './list.js';

type Type = keyof typeof list;

export type TargetSettings = Parameters<(typeof list)[Type]['probe']>[0];

const byType = list satisfies { [Name in Type]: TargetKind<{ type: Name }> };
export const targetKinds = new Map<string, TargetKind<TargetSettings>>(Object.entries(byType));

export const targetKindOf = ({ type }: TargetSettings): TargetKind<TargetSettings> => byType[type];

export const targetSettings = (folder: string) => blockOf<TargetSettings>([...targetKinds.values()], folder);

export const createTarget = (name: string, settings: TargetSettings, model: Model) =>
  targetKindOf(settings).create({ name, settings, model });

export const localFileOf = (settings: TargetSettings) => targetKindOf(settings).localFile?.(settings);

export const incidentQueryOf = (settings: TargetSettings) => targetKindOf(settings).incidentQuery?.(settings);
