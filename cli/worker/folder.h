#include "cdc/cluster/job_folder.h"
