import { UsageError } from '../../support/errors.js';

export const refusal = (message: string, hint?: string) => new UsageError(message, { code: 'CANNOT_DECIDE', hint });
