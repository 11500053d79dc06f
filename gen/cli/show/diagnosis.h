// Tells an author what each kernel of a job uses, and what bounds its speed.
#ifndef LG_DIAGNOSIS_H
#define LG_DIAGNOSIS_H

#include "job/job.h"

// The output is of the stage LG_STAGE_ASSEMBLY.
bool lg_diagnosis_print(const lg_job *job, const lg_job_output *output);

#endif
