import type { z } from 'zod';

/** Absent if the text is no JSON, or not of this shape. */
export function parseJsonOrNot<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
