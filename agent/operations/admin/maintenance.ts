import { realpathSync } from 'node:fs';
import { z } from 'zod';
import type { HealthContext } from '../../health/trouble.js';
import { verifyOpenStores } from '../../runtime/verify-stores.js';
import { UsageError } from '../../support/errors.js';
import { type Call, operation } from '../common/operation.js';

/** Emits the file's bytes in base64. The caller writes the file, so the daemon's rights cannot be used to write elsewhere. */
const backup = operation({
  input: z.strictObject({ unchecked: z.boolean().default(false) }),
  run: async (context: HealthContext, { unchecked }, call: Call<string>) => {
    if (!unchecked) await verifyOpenStores(context);
    const { encode, contentsOf } = await import('../../backup/format.js');
    for await (const piece of encode(contentsOf(context))) await call.emit([piece.toString('base64')]);
    return {};
  },
});

const doctor = operation({
  isChange: false,
  input: z.strictObject({}),
  run: async (context) => (await import('./doctor.js')).diagnoseOpen(context),
});

const reload = operation({
  /** `file` is given by a caller that had to guess which daemon is meant. */
  input: z.strictObject({ file: z.string().optional() }),
  run: async (services, { file }) => {
    if (file !== undefined && realpathSync(file) !== realpathSync(services.config.file))
      throw new UsageError(`${file} is not this daemon's configuration.`, { code: 'OTHER_CONFIG' });
    if (services.reload) return services.reload();
    throw new UsageError('No daemon is running, and a command reads the configuration anew anyway.', {
      code: 'NO_DAEMON',
    });
  },
});

export const maintenanceOperations = { backup, doctor, reload };
